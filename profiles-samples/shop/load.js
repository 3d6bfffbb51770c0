// For k6: four customers browse and check out, 200 times in all.
import http from "k6/http";
import execution from "k6/execution";

export const options = {
  vus: 4,
  iterations: 200,
  // A threshold makes the summary list each transaction.
  thresholds: { "http_req_duration{name:/checkout}": ["max>0"], "http_req_duration{name:/browse}": ["max>0"] },
};

export default function () {
  const headers = __ENV.WARM_UP ? { "Warm-Up": "yes" } : {};
  for (const name of ["/browse", "/checkout"]) {
    http.get(`http://127.0.0.1:${__ENV.PORT}${name}?${execution.scenario.iterationInTest}`, { headers, tags: { name } });
  }
}
