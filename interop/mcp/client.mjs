// The TypeScript SDK's client, unmodified, on the stdio server that the arguments
// start. It takes one order a line, and prints one answer for each.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, ...args] = process.argv.slice(2);
const transport = new StdioClientTransport({ command, args, env: process.env });
const client = new Client({ name: "assistant", version: "1" });
let changes = 0;
client.setNotificationHandler("notifications/tools/list_changed", () => void changes++);
await client.connect(transport);

const print = (answer) => console.log(JSON.stringify({ ...answer, changes }));
print({ pid: transport.pid });

for await (const line of createInterface({ input: process.stdin })) {
  const { name, arguments: given } = JSON.parse(line);
  try {
    if (name) {
      const result = await client.callTool({ name, arguments: given });
      print({ isError: result.isError, text: result.content.map((item) => item.text).join("\n") });
    } else {
      // From here on the client checks each result against the tool's output schema.
      const { tools } = await client.listTools();
      print({ text: tools.map((tool) => tool.name).sort().join(" ") });
    }
  } catch (error) {
    print({ isError: true, text: `thrown: ${error.message}` });
  }
}
await client.close();
