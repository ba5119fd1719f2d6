# Adyen Checkout v72: payments.
upstreams:
  api:
    url: http://127.0.0.1:9000
    # credentials: {headers: {X-API-Key: {file: adyen.key}}}

# Who is paid through which merchant account. Also {file: payees.csv} or {url: ...}.
payees:
  water.example: [WaterCoEU]

routes:
  - match: POST /v72/payments
    upstream: api
    action: payments.transfer
    amount:
      value: /amount/value
      unit: minor
      currency: /amount/currency
      # Where Adyen's decimals are not those of ISO 4217.
      exponents: {CLP: 2, CVE: 0, IDR: 0, ISK: 2}
    payee: {account: /merchantAccount}
    # Link each approval to its holder's shopper reference with "procura enrol".
    owner: {account: /shopperReference, check: enrolment}
    # Your key can charge any shopper, so Adyen cannot be left to check the owner.
    merchant_api: true
    require:
      - {at: /merchantAccount, is: present}
      - {at: /splits, is: absent, reason: "it can pay several payees, and an invocation names one"}
      - {at: /mandate, is: absent, reason: a standing order could outlive the mandate and its limits}
      - {at: /installments, is: absent, reason: later instalments could outlive the mandate}
      - at: /recurringProcessingModel
        in: [CardOnFile, UnscheduledCardOnFile]
        optional: true
        reason: a subscription is a standing order, and could outlive the mandate and its limits
    # Any other field is refused, such as additionalAmount, additionalData, dccQuote,
    # store and surcharge, which change the amount or the payee, and bank details,
    # which could be anyone's.
    fields:
      - /reference
      - /returnUrl
      - /shopperReference
      - /paymentMethod/type
      - /paymentMethod/storedPaymentMethodId
      - /paymentMethod/brand
      - /paymentMethod/holderName
      - /paymentMethod/encryptedCardNumber
      - /paymentMethod/encryptedExpiryMonth
      - /paymentMethod/encryptedExpiryYear
      - /paymentMethod/encryptedSecurityCode
      - /applicationInfo
      - /billingAddress
      - /browserInfo
      - /channel
      - /countryCode
      - /deliveryAddress
      - /lineItems
      - /merchantOrderReference
      - /metadata
      - /origin
      - /shopperEmail
      - /shopperIP
      - /shopperInteraction
      - /shopperLocale
      - /shopperName
      - /shopperStatement
    query: []
    idempotency: {header: Idempotency-Key}
    # A refusal is a 200 too.
    outcome:
      - {status: 2xx, at: /resultCode, in: [Authorised], is: executed, reference: /pspReference}
      - {status: 2xx, at: /resultCode, in: [Refused, Cancelled, Error], is: not-executed, reference: /pspReference}
      - status: 2xx
        at: /resultCode
        in: [Pending, Received, PartiallyAuthorised, RedirectShopper, IdentifyShopper, ChallengeShopper, PresentToShopper]
        is: unknown
        accepted: true
        reference: /pspReference
      - {status: 2xx, is: unknown, reference: /pspReference}
      # The key has been seen before, so the call may have run.
      - {status: 422, at: /errorCode, in: ["704"], is: unknown}
