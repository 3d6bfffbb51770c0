import { check } from "k6";
import http from "k6/http";

export const options = { thresholds: { http_req_duration: ["p(95)<1000"] } };

export default function () {
  const site = `http://127.0.0.1:${__ENV.PORT}`;
  http.get(`${site}/item/${__ITER}`, { tags: { name: "/item" } });
  const cart = http.get(`${site}/cart`, { tags: { name: "/cart" } });
  check(cart, { "the cart is fine": (reply) => reply.body === "fine" });
}
