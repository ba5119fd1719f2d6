listen: 127.0.0.1:8090
audience: mcp://phone.example
store: mcp-state/data
audit: {dir: mcp-state/audit, key: mcp-state/audit.pem}
# For "procura ledger", "procura revoke" and metrics:
# admin: {listen: 127.0.0.1:8092, token_file: admin.token}

trust:
  pid:
    # The provider that "procura mandate test" plays. Never trust it with real money.
    - {issuer: https://test-pid.example, key: test-pid.pem, without_status: true}
