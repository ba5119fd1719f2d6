# Berlin Group NextGenPSD2 1.3: credit transfers in JSON.
upstreams:
  api:
    url: http://127.0.0.1:9000
    # credentials: {tls: {certificate: qwac.pem, key: qwac-key.pem}}

# Who is paid through which account. Also {file: payees.csv} or {url: ...}.
payees:
  water.example: [DE66999999990000000002]

routes:
  - match: POST /v1/payments/{product}
    upstream: api
    action: payments.transfer
    amount: {value: /instructedAmount/amount, unit: decimal, currency: /instructedAmount/currency}
    payee: {account: /creditorAccount/iban}
    # Link each approval to its holder's IBANs with "procura enrol".
    owner: {account: /debtorAccount/iban, check: enrolment}
    require:
      - &product
        at: "path:product"
        in: [sepa-credit-transfers, instant-sepa-credit-transfers, target-2-payments, cross-border-credit-transfers]
      - &no-date {at: /requestedExecutionDate, is: absent, reason: a payment at a later date could outlive the mandate}
      - &no-time {at: /requestedExecutionTime, is: absent, reason: a payment at a later time could outlive the mandate}
      - {at: /frequency, is: absent, reason: a standing order could outlive the mandate and its limits}
      - {at: /creditorAccount/iban, is: present, reason: the payee is known only by IBAN}
    # Any other field is refused, such as a bban beside the iban.
    fields:
      - /debtorAccount/iban
      - /debtorAccount/currency
      - /creditorAccount/currency
      - /creditorAgent
      - /creditorAgentName
      - /creditorName
      - /creditorAddress
      - /endToEndIdentification
      - /remittanceInformationUnstructured
    query: []
    headers: &headers [PSU-IP-Address, PSU-IP-Port, PSU-User-Agent, Digest]
    idempotency: &key {header: X-Request-ID, format: uuid}
    # 201 says only that the bank has the order.
    outcome: &outcome
      - {status: 2xx, at: /transactionStatus, in: [ACSC, ACCC], is: executed, reference: /paymentId}
      - {status: 2xx, at: /transactionStatus, in: [RJCT, CANC], is: not-executed, reference: /paymentId}
      - status: 2xx
        at: /transactionStatus
        in: [RCVD, PDNG, ACTC, ACCP, ACFC, ACSP, ACWC, ACWP, PATC, PART]
        is: unknown
        accepted: true
        reference: /paymentId
      - {status: 2xx, is: unknown, reference: /paymentId}
      - {status: 406, is: not-executed}

  # The items are summed, and must have one currency and one payee.
  - match: POST /v1/bulk-payments/{product}
    upstream: api
    action: payments.transfer
    amount: {value: /payments/*/instructedAmount/amount, unit: decimal, currency: /payments/*/instructedAmount/currency}
    payee: {account: /payments/*/creditorAccount/iban}
    owner: {account: /debtorAccount/iban, check: enrolment}
    require:
      - *product
      - *no-date
      - *no-time
      - {at: /payments/*/creditorAccount/iban, is: present, reason: the payee is known only by IBAN}
    fields:
      - /batchBookingPreferred
      - /debtorAccount/iban
      - /debtorAccount/currency
      - /payments/*/creditorAccount/currency
      - /payments/*/creditorAgent
      - /payments/*/creditorAgentName
      - /payments/*/creditorName
      - /payments/*/creditorAddress
      - /payments/*/endToEndIdentification
      - /payments/*/remittanceInformationUnstructured
    query: []
    headers: *headers
    idempotency: *key
    outcome: *outcome

  - match: POST /v1/periodic-payments/{product}
    refuse: a standing order could outlive the mandate and its limits; make each payment when it is due
  - match: POST /v1/signing-baskets
    refuse: a signing basket authorises payments whose amounts and payees it does not show
