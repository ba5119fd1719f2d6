// A server on stdio whose tool "pay" appends its process id to the file that the
// argument names. It then answers, unless a file of that name with ".hold" exists.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const book = process.argv[2];
const server = new Server({ name: "bank", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler("tools/list", () => ({
  tools: [{ name: "pay", inputSchema: { type: "object", properties: { payee: { type: "string" }, cents: { type: "integer" } } } }],
}));
server.setRequestHandler("tools/call", async ({ params }) => {
  appendFileSync(book, `${process.pid}\n`);
  while (existsSync(`${book}.hold`)) await setTimeout(10);
  return { content: [{ type: "text", text: `paid ${params.arguments.cents}` }] };
});
process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
