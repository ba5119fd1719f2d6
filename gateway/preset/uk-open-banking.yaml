# UK Open Banking 4.0: domestic payments and variable recurring payments (VRP).
# Put your API's base path, such as /open-banking/v4.0/pisp, before each path.
upstreams:
  api:
    url: http://127.0.0.1:9000
    # credentials: {tls: {certificate: obwac.pem, key: obwac-key.pem}}

# Who is paid through which account: SCHEME:IDENTIFICATION, and then :SECONDARY if
# calls carry one. Also {file: payees.csv} or {url: ...}.
payees:
  water.example: ["UK.OBIE.SortCodeAccountNumber:99999912345678"]

routes:
  # The amount counts here, and not when the consent is made.
  - match: POST /domestic-payments
    upstream: api
    action: payments.transfer
    amount: {value: /Data/Initiation/InstructedAmount/Amount, unit: decimal, currency: /Data/Initiation/InstructedAmount/Currency}
    payee:
      scheme: /Data/Initiation/CreditorAccount/SchemeName
      account: /Data/Initiation/CreditorAccount/Identification
      secondary: /Data/Initiation/CreditorAccount/SecondaryIdentification
    # The consent decides which account pays. Link each approval to its holder's
    # consents with "procura enrol", or write "owner: upstream" if agents bring the
    # customer's own token.
    owner: {account: /Data/ConsentId, check: enrolment}
    require:
      - {at: /Data/Initiation/CreditorAccount/Identification, is: present}
      - {at: /Data/Initiation/RequestedExecutionDateTime, is: absent, reason: a payment at a later date could outlive the mandate}
    # Any other field is refused, such as a Proxy that stands for another account.
    fields:
      - /Data/ConsentId
      - /Data/Initiation/InstructionIdentification
      - /Data/Initiation/EndToEndIdentification
      - /Data/Initiation/LocalInstrument
      - /Data/Initiation/DebtorAccount
      - /Data/Initiation/CreditorAccount/Name
      - /Data/Initiation/CreditorPostalAddress
      - /Data/Initiation/RemittanceInformation
      - /Data/Initiation/RegulatoryReporting
      - /Risk
    query: []
    headers: &headers [x-jws-signature, x-fapi-auth-date, x-fapi-customer-ip-address, x-fapi-interaction-id, x-customer-user-agent]
    idempotency: &key {header: x-idempotency-key}
    # 201 says only that the bank has the order.
    outcome:
      - {status: 2xx, at: /Data/Status, in: &settled [ACSC, ACCC], is: executed, reference: /Data/DomesticPaymentId}
      - {status: 2xx, at: /Data/Status, in: &rejected [RJCT, CANC], is: not-executed, reference: /Data/DomesticPaymentId}
      - status: 2xx
        at: /Data/Status
        in: &pending [RCVD, PDNG, ACTC, ACCP, ACFC, ACSP, ACWC, ACWP, PATC, PART, BLCK]
        is: unknown
        accepted: true
        reference: /Data/DomesticPaymentId
      - {status: 2xx, is: unknown, reference: /Data/DomesticPaymentId}
      - {status: 406, is: not-executed}

  - match: POST /domestic-vrps
    upstream: api
    action: payments.transfer
    amount: {value: /Data/Instruction/InstructedAmount/Amount, unit: decimal, currency: /Data/Instruction/InstructedAmount/Currency}
    payee:
      scheme: /Data/Instruction/CreditorAccount/SchemeName
      account: /Data/Instruction/CreditorAccount/Identification
      secondary: /Data/Instruction/CreditorAccount/SecondaryIdentification
    owner: {account: /Data/ConsentId, check: enrolment}
    require:
      - {at: /Data/Instruction/CreditorAccount/Identification, is: present}
      - at: /Data/Initiation/CreditorAccount
        equals: /Data/Instruction/CreditorAccount
        optional: true
        reason: the bank could pay either
    fields:
      - /Data/ConsentId
      - /Data/PSUAuthenticationMethod
      - /Data/PSUInteractionType
      - /Data/VRPType
      - /Data/Initiation/DebtorAccount
      - /Data/Initiation/CreditorAccount
      - /Data/Initiation/CreditorPostalAddress
      - /Data/Initiation/RemittanceInformation
      - /Data/Initiation/RegulatoryReporting
      - /Data/Instruction/InstructionIdentification
      - /Data/Instruction/EndToEndIdentification
      - /Data/Instruction/LocalInstrument
      - /Data/Instruction/CreditorAccount/Name
      - /Data/Instruction/CreditorPostalAddress
      - /Data/Instruction/RemittanceInformation
      - /Risk
    query: []
    headers: *headers
    idempotency: *key
    outcome:
      - {status: 2xx, at: /Data/Status, in: *settled, is: executed, reference: /Data/DomesticVRPId}
      - {status: 2xx, at: /Data/Status, in: *rejected, is: not-executed, reference: /Data/DomesticVRPId}
      - {status: 2xx, at: /Data/Status, in: *pending, is: unknown, accepted: true, reference: /Data/DomesticVRPId}
      - {status: 2xx, is: unknown, reference: /Data/DomesticVRPId}
      - {status: 406, is: not-executed}

  - match: POST /domestic-standing-orders
    refuse: a standing order could outlive the mandate and its limits; make each payment when it is due
  - match: POST /domestic-scheduled-payments
    refuse: a payment at a later date could outlive the mandate; make it when it is due
  - match: POST /file-payments
    refuse: a file can pay several payees, and this call shows none of them; make a call for each
