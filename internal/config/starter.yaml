# Procura's gateway. Lint this file with "procura check", and see how it reads a
# request with "procura explain". Relative paths start at this file.

listen: 127.0.0.1:8080
# tls: {certificate: certificate.pem, key: key.pem}

# The name that agents sign their calls for.
audience: {{quote .Audience}}

# The ledger: a folder for one gateway, or redis:// or postgres:// for several.
store: data

# Reconciliation, revocation, health checks and metrics.
admin: {listen: 127.0.0.1:8081, token_file: admin.token}

trust:
  pid:
    # For trying things out: "procura mandate test --pid-key test-pid.pem" approves
    # mandates with this key. Replace it before guarding real money or data.
    - {issuer: {{.TestIssuer}}, key: test-pid.pem, without_status: true}
    # - {anchors: pid-ca.pem, issuers: [https://pid.example]}
  # Who signs the lists in which mandates are revoked.
  # status:
  #   - {origin: https://platform.example, key: status.jwk}

{{if .Guarded}}{{.Guarded}}{{else -}}
upstreams:
  api: {url: {{quote .Upstream}}, timeout: 30s}

# Only these requests reach the API. Change them to match yours.
routes:
  - match: POST /payments
    upstream: api
    action: payments.transfer
    # For {"amount": "42.50", "currency": "EUR", "payee": "water.example"}.
    amount: {value: /amount, unit: decimal, currency: /currency}
    payee: {host: /payee}
    # Who checks that the paying account is the signer's? With "upstream", the API
    # does, from the caller's Authorization header. "none" is for calls that name
    # no account.
    owner: none

  - match: GET /balance
    upstream: api
    action: account.read
    amount: none
    payee: none
    owner: none
{{end -}}
