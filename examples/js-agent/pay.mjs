// Pays water.example through a gateway whose audience is its origin.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { importPKCS8 } from "jose";
import { post } from "./agent.mjs";

const [url, keyFile, chainFile, amount = "", idem = randomUUID()] = process.argv.slice(2);
if (!/^\d+\.\d\d$/.test(amount)) {
  console.error("usage: node pay.mjs URL KEY.pem CHAIN.json 42.50 [IDEM]");
  process.exit(2);
}
const agent = {
  key: await importPKCS8(readFileSync(keyFile, "utf8"), "ES256"),
  chain: JSON.parse(readFileSync(chainFile, "utf8")),
  audience: new URL(url).origin,
};

console.error(`To retry without paying twice, add: ${idem}`);
const response = await post(agent, url, { amount, currency: "EUR", payee: "water.example" }, {
  action: "payments.transfer",
  counterparty: "water.example",
  // What is signed is in minor units.
  amount: { value: Number(amount.replace(".", "")), currency: "EUR" },
  idem,
});
const replayed = response.headers.has("Plenipo-Replay") ? " (replayed)" : "";
console.log(`${response.status}${replayed}: ${(await response.text()).trim()}`);
process.exitCode = response.ok ? 0 : 1;
