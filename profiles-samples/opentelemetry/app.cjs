// Serves 40 requests under OpenTelemetry's JavaScript SDK, and prints what its OTLP exporter sends.
// With `each`, it asks for the authors one by one.
const { createServer } = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { SpanKind } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");

const collector = createServer((request, response) => {
  request.on("data", (data) => process.stdout.write(data));
  request.on("end", () => response.end("{}", () => console.log()));
});

collector.listen(0, "127.0.0.1", async () => {
  const exporter = new OTLPTraceExporter({ url: `http://127.0.0.1:${collector.address().port}/v1/traces` });
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": "blog" }),
    spanProcessors: [new BatchSpanProcessor(exporter)],
  });
  provider.register();
  const traced = (name, kind, attributes, work) =>
    provider.getTracer("blog").startActiveSpan(name, { kind, attributes }, (span) => work().finally(() => span.end()));
  const query = (table, statement) => traced(`SELECT ${table}`, SpanKind.CLIENT, { "db.statement": statement }, () => sleep(3));

  async function listPosts() {
    await query("posts", "SELECT * FROM posts LIMIT 5");
    for (let post = 0; post < (process.argv[2] === "each" ? 5 : 1); post++) {
      await query("authors", `SELECT name FROM authors WHERE post = ${post}`);
    }
  }
  for (let request = 0; request < 40; request++) {
    await traced("GET", SpanKind.SERVER, { "http.route": "/posts" }, listPosts);
  }
  await provider.shutdown();
  collector.close();
  collector.closeAllConnections();
});
