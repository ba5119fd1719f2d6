# Stripe: payment intents that are confirmed at once, and transfers.
upstreams:
  api:
    url: http://127.0.0.1:9000
    # credentials: {headers: {Authorization: {prefix: Bearer, file: stripe.key}}}

# Who is paid through which connected account. Also {file: payees.csv} or {url: ...}.
payees:
  water.example: [acct_W]

routes:
  - match: POST /v1/payment_intents
    upstream: api
    action: payments.transfer
    body: form
    amount: &amount
      value: /amount
      unit: minor
      currency: /currency
      # Where Stripe's decimals are not those of ISO 4217.
      exponents: {ISK: 2, UGX: 2, MGA: 0}
    # A payment without a destination pays you. To allow it, add "fixed: YOUR.HOST".
    payee: {account: "/transfer_data[destination]"}
    # Link each approval to its holder's customer id with "procura enrol".
    owner: {account: /customer, check: enrolment}
    # Your key can charge any customer, so Stripe cannot be left to check the owner.
    merchant_api: true
    require:
      - {at: /confirm, in: ["true"], reason: an intent that is confirmed later can be changed first}
      - {at: /setup_future_usage, is: absent, reason: later charges could outlive the mandate and its limits}
      - {at: /mandate_data, is: absent, reason: later debits could outlive the mandate and its limits}
    # Any other field is refused, such as application_fee_amount, on_behalf_of and
    # transfer_data[amount], which change who gets the money.
    fields:
      - /customer
      - /payment_method
      - /payment_method_types
      - /allowed_payment_method_types
      - /automatic_payment_methods
      - /capture_method
      - /off_session
      - /error_on_requires_action
      - /return_url
      - /description
      - /metadata
      - /receipt_email
      - /shipping
      - /statement_descriptor
      - /statement_descriptor_suffix
      - /transfer_group
    query: []
    # Stripe-Account and Stripe-Context are dropped: they switch accounts unsigned.
    headers: [Stripe-Version]
    idempotency: {header: Idempotency-Key}
    outcome:
      - {status: 2xx, at: /status, in: [succeeded], is: executed, reference: /id}
      - {status: 2xx, at: /status, in: [canceled], is: not-executed, reference: /id}
      - status: 2xx
        at: /status
        in: [processing, requires_action, requires_capture, requires_confirmation, requires_payment_method]
        is: unknown
        accepted: true
        reference: /id
      - &unclear {status: 2xx, is: unknown, reference: /id}
      # The key has been seen before, so the call may have run.
      - &duplicate {status: [400, 404], at: /error/type, in: [idempotency_error], is: unknown}
      # A declined intent stays open, and its secret can confirm it at Stripe directly.
      - {status: [400, 402], at: /error/payment_intent/client_secret, is: not-executed, conceal: true}

  - match: POST /v1/transfers
    upstream: api
    action: payments.transfer
    body: form
    amount: *amount
    payee: {account: /destination}
    # A transfer draws on your own balance: "procura enrol --account platform".
    owner: {account: "fixed:platform", check: enrolment}
    merchant_api: true
    require:
      - {at: /destination, is: present}
    fields: [/description, /metadata, /source_type, /transfer_group]
    query: []
    headers: [Stripe-Version]
    idempotency: {header: Idempotency-Key}
    outcome:
      - {status: 2xx, at: /id, is: executed, reference: /id}
      - *unclear
      - *duplicate

  - match: POST /v1/payment_intents/{id}
    refuse: an update can change the amount or the payee; create a new intent with confirm=true
  - match: POST /v1/payment_intents/{id}/confirm
    refuse: &unseen this call moves money without showing the payee; create an intent with confirm=true
  - match: POST /v1/payment_intents/{id}/capture
    refuse: *unseen
  - match: POST /v1/payment_intents/{id}/increment_authorization
    refuse: *unseen
  - match: POST /v1/subscriptions
    refuse: a subscription is a standing order, and could outlive the mandate and its limits
