listen: 127.0.0.1:8085
audience: https://bank.example
store: bank-state/data
audit: {dir: bank-state/audit, key: bank-state/audit.pem}
# For "procura ledger", "procura revoke" and metrics:
# admin: {listen: 127.0.0.1:8086, token_file: admin.token}

trust:
  pid:
    # The provider that "procura mandate test" plays. Never trust it with real money.
    - {issuer: https://test-pid.example, key: test-pid.pem, without_status: true}
