// A wallet on @openid4vc/openid4vp and @sd-jwt/core, which shares no code with Procura.
//
//   node wallet.mjs approve|decline LINK PID_ISSUER_KEY ACCESS_CA [ENC]
//
// It issues itself a PID, answers the request behind LINK, and prints what it
// was shown and what the platform replied, as JSON.
import assert from "node:assert/strict";
import { createHash, createPrivateKey, generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { Openid4vpClient } from "@openid4vc/openid4vp";
import { SDJwtInstance } from "@sd-jwt/core";
import { CompactEncrypt, compactVerify, exportJWK, importJWK } from "jose";

const [decision, link, issuerKeyFile, accessCAFile, enc = "A128GCM"] = process.argv.slice(2);
const accessCA = new X509Certificate(readFileSync(accessCAFile));
const now = Math.floor(Date.now() / 1000);

const sha256 = (data) => createHash("sha256").update(typeof data === "string" ? data : Buffer.from(data)).digest();
const signWith = (key) => (data) => sign("sha256", Buffer.from(data), { key, dsaEncoding: "ieee-p1363" }).toString("base64url");
const certificate = (base64) => new X509Certificate(Buffer.from(base64, "base64"));

const holder = generateKeyPairSync("ec", { namedCurve: "P-256" });
const sdJWT = new SDJwtInstance({
  hasher: sha256,
  saltGenerator: () => randomBytes(16).toString("base64url"),
  signAlg: "ES256",
  signer: signWith(createPrivateKey(readFileSync(issuerKeyFile))),
  kbSignAlg: "ES256",
  kbSigner: signWith(holder.privateKey),
});
const person = { given_name: "Zoë", family_name: "Müller", birthdate: "1990-01-01" };
const pid = await sdJWT.issue(
  { iss: "https://pid.example", vct: "urn:eudi:pid:1", iat: now, exp: now + 365 * 86400, cnf: { jwk: await exportJWK(holder.publicKey) }, ...person },
  { _sd: Object.keys(person) },
  { header: { typ: "dc+sd-jwt" } },
);

const client = new Openid4vpClient({
  callbacks: {
    hash: sha256,
    async verifyJwt(signer, { compact }) {
      const leaf = certificate(signer.x5c[0]);
      assert(leaf.checkIssued(accessCA) && leaf.verify(accessCA.publicKey), "the platform's certificate is not trusted");
      await compactVerify(compact, leaf.publicKey, { algorithms: ["ES256"] });
      return { verified: true, signerJwk: await exportJWK(leaf.publicKey) };
    },
    getX509CertificateMetadata: (base64) => ({
      sanDnsNames: [...certificate(base64).subjectAltName.matchAll(/DNS:([^,]+)/g)].map((match) => match[1]),
      sanUriNames: [],
    }),
    async encryptJwe({ publicJwk, alg, enc, apu, apv }, data) {
      const jwe = await new CompactEncrypt(Buffer.from(data))
        .setProtectedHeader({ alg, enc, kid: publicJwk.kid })
        .setKeyManagementParameters({ apu: Buffer.from(apu, "base64url"), apv: Buffer.from(apv, "base64url") })
        .encrypt(await importJWK(publicJwk));
      return { jwe, encryptionJwk: publicJwk };
    },
  },
});

const { params } = client.parseOpenid4vpAuthorizationRequest({ authorizationRequest: link });
const resolved = await client.resolveOpenId4vpAuthorizationRequest({ authorizationRequestPayload: params, responseMode: { type: "direct_post" } });
const { authorizationRequestPayload } = resolved;
const [query] = resolved.dcql.query.credentials;
const [transaction] = resolved.transactionData;
assert.deepEqual(transaction.transactionData.credential_ids, [query.id]);

async function approval() {
  const disclosed = Object.fromEntries(query.claims.map(({ path }) => [path[0], true]));
  const payload = {
    iat: now,
    aud: resolved.client.effective,
    nonce: authorizationRequestPayload.nonce,
    transaction_data_hashes: [sha256(transaction.encoded).toString("base64url")],
    transaction_data_hashes_alg: "sha-256",
  };
  return { vp_token: { [query.id]: [await sdJWT.present(pid, disclosed, { kb: { payload } })] } };
}

const answer = await client.createOpenid4vpAuthorizationResponse({
  authorizationRequestPayload,
  authorizationResponsePayload: decision === "approve" ? await approval() : { error: "access_denied" },
  jarm: {
    encryption: { nonce: randomBytes(16).toString("base64url") },
    serverMetadata: {
      authorization_signing_alg_values_supported: [],
      authorization_encryption_alg_values_supported: ["ECDH-ES"],
      authorization_encryption_enc_values_supported: [enc],
    },
  },
});
const { response } = await client.submitOpenid4vpAuthorizationResponse({ authorizationRequestPayload, ...answer });
const reply = await response.json();
assert.equal(response.status, 200, JSON.stringify(reply));
console.log(JSON.stringify({ client_id: resolved.client.effective, mandate: transaction.transactionData.mandate, ...reply }));
