// The whole wire format of a guarded HTTP call with a JSON body.
import { createHash, randomUUID } from "node:crypto";
import { SignJWT, base64url, decodeJwt } from "jose";

// RFC 8785 is JSON.stringify with each object's members in order.
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members.join(",")}}`;
}

const hash = (value) => createHash("sha256").update(canonical(value)).digest("base64url");

// The agent's own mandate is the last in the chain. This reads JWS links and
// plain roots, and not those of the extensions.
function lastMandate({ root, delegations }) {
  if (delegations.length > 0) return decodeJwt(delegations.at(-1)).mandate;
  return JSON.parse(Buffer.from(root.transaction_data, "base64url")).mandate;
}

// A name that is repeated has a list of values.
function queryOf({ searchParams }) {
  return Object.fromEntries([...searchParams.keys()].map((name) => {
    const values = searchParams.getAll(name);
    return [name, values.length === 1 ? values[0] : values];
  }));
}

// post signs and sends one attempt. To retry, call it again with the same idem.
// The action, counterparty and amount must be those that the gateway reads in the request.
export async function post({ key, chain, audience }, address, json, { action, counterparty, amount, idem }) {
  const url = new URL(address);
  const body = JSON.stringify(json);
  const invocation = await new SignJWT({
    mandate: lastMandate(chain).id,
    action,
    counterparty,
    amount,
    idem,
    nonce: randomUUID(),
    chain_hash: hash({ typ: "plenipo-chain", ...chain }),
    args_hash: hash({
      method: "POST",
      path: url.pathname,
      query: queryOf(url),
      media_type: "application/json",
      body: JSON.parse(body),
    }),
  })
    .setProtectedHeader({ alg: "ES256", typ: "plenipo-invocation+jwt" })
    .setAudience(audience)
    .setIssuedAt()
    .sign(key);

  return fetch(url, {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      "Plenipo-Chain": base64url.encode(JSON.stringify(chain)),
      "Plenipo-Invocation": invocation,
    },
    body,
    // The chain holds the person's identity, and must not follow a redirect.
    redirect: "manual",
  });
}
