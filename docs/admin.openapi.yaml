openapi: 3.0.3
info:
  title: Procura gateway admin API
  version: "1"
  description: >-
    Served on the gateway's `admin.listen`. Any gateway answers for the whole ledger. Amounts are in the currency's
    minor units. A request's body may have 512 KiB, and an unknown member is an error.
  license: {name: Apache-2.0}
servers:
  - url: http://127.0.0.1:8081
security:
  - adminToken: []

paths:
  /v1/reservations:
    get:
      operationId: listReservations
      summary: List the reservations that are not settled, oldest first
      parameters:
        - {name: state, in: query, description: Both if left out., schema: {type: string, enum: [unknown, pending]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/reservations/{id}:
    get:
      operationId: getReservation
      summary: Show a reservation that is open, or was settled in the last 7 days
      parameters:
        - $ref: "#/components/parameters/ReservationID"
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/reservations/{id}/reconcile:
    post:
      operationId: reconcileReservation
      summary: Say what became of a call
      description: "`not-executed` gives the amount back, and lets a retry run. Repeating an outcome succeeds."
      parameters:
        - $ref: "#/components/parameters/ReservationID"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Reconciliation"}}}
      responses:
        "200": {$ref: "#/components/responses/Reservation"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409":
          description: "`pending`: the call is still running. `committed`: it ran, which is final."
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/mandates/{hash}:
    get:
      operationId: getBalances
      summary: Show what is left under a root mandate, and under each delegation that was used
      parameters:
        - {name: hash, in: path, required: true, description: The root mandate's hash., schema: {$ref: "#/components/schemas/Hash"}}
      responses:
        "200":
          description: The caps that calls have counted against.
          content: {application/json: {schema: {$ref: "#/components/schemas/Balances"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/revocations:
    post:
      operationId: revoke
      summary: Refuse, for good, every chain that holds a mandate, an agent or a person
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}
      responses:
        "204": {description: The revocation is durable.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/enrolments:
    post:
      operationId: enrol
      summary: Link the approval in a chain to accounts, in place of any earlier ones
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/Enrolment"}, {required: [accounts]}]
      responses:
        "204": {description: The enrolment is durable.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: unenrol
      summary: Unlink the approval in a chain from all accounts
      description: A client that cannot send a body with DELETE can POST an empty list of accounts.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Enrolment"}}}
      responses:
        "204": {description: The change is durable.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /healthz:
    get:
      operationId: getHealth
      summary: Tell whether the process is up
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}

  /readyz:
    get:
      operationId: getReadiness
      summary: Tell whether the gateway can admit calls, and why not
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

  /metrics:
    get:
      operationId: getMetrics
      summary: Give the metrics to Prometheus
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}

components:
  securitySchemes:
    adminToken: {type: http, scheme: bearer, description: The text in `admin.token_file`.}

  parameters:
    ReservationID: {name: id, in: path, required: true, description: The decision's id., schema: {type: string}}

  responses:
    Reservation:
      description: The reservation as it stands.
      content: {application/json: {schema: {$ref: "#/components/schemas/Reservation"}}}
    Text:
      description: Plain text.
      content: {text/plain: {schema: {type: string}}}
    Invalid:
      description: "`invalid_request`, or the refusal code of a chain that is not accepted."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unauthorized:
      description: "`unauthorized`: the token is missing or wrong."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    NotFound:
      description: "`not_found`."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    TooLarge:
      description: "`body_too_large`."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unavailable:
      description: "`unavailable`: a change may or may not have been made, and is safe to repeat."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Hash: {type: string, pattern: "^[A-Za-z0-9_-]{43}$", description: A SHA-256 in unpadded base64url.}
    Actor: {type: string, maxLength: 1000, description: "Who asks, on their own word. It goes into the audit log. At most 1,000 bytes."}
    Reason: {type: string, maxLength: 1000, description: "Why. It goes into the audit log. At most 1,000 bytes."}

    Page:
      type: object
      required: [reservations]
      properties:
        reservations: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        next: {type: string, description: There if more follow.}

    Reservation:
      type: object
      required: [id, state, action, created, principal_id, mandates, age_seconds]
      properties:
        id: {type: string}
        state: {type: string, enum: [pending, unknown, committed, released], description: All but `released` count as spent.}
        route: {type: string, description: The route or tool.}
        action: {type: string}
        payee: {type: string}
        amount:
          type: object
          required: [value, currency]
          properties:
            value: {type: integer, format: int64}
            currency: {type: string}
        created: {type: string, format: date-time}
        age_seconds: {type: integer, format: int64}
        gateway: {type: string, description: The one that admitted the call.}
        principal_id: {$ref: "#/components/schemas/Hash"}
        mandates: {type: array, description: "The chain's mandate hashes, root first.", items: {$ref: "#/components/schemas/Hash"}}
        accepted: {type: boolean, description: The upstream took the call and has not settled it yet.}
        reference: {type: string, description: The upstream's own id for the call.}

    Reconciliation:
      type: object
      additionalProperties: false
      required: [outcome, reason]
      properties:
        outcome: {type: string, enum: [executed, not-executed]}
        reason: {$ref: "#/components/schemas/Reason"}
        actor: {$ref: "#/components/schemas/Actor"}

    Balances:
      type: object
      required: [balances]
      properties:
        balances:
          type: array
          items:
            type: object
            required: [depth, mandate_hash, cap, limit, spent, left]
            properties:
              depth: {type: integer, description: 0 is the root.}
              mandate_hash: {$ref: "#/components/schemas/Hash"}
              cap: {type: string, enum: [total, uses, day, week, month, year]}
              period: {type: string, description: "Which day, week, month or year, such as 2027-01."}
              currency: {type: string, description: Left out for a cap on the number of calls.}
              limit: {type: integer, format: int64}
              spent: {type: integer, format: int64, description: With what is pending or unknown.}
              left: {type: integer, format: int64}

    Revocation:
      type: object
      description: Give exactly one of `mandate_hash`, `agent_jkt` (an RFC 7638 thumbprint) and `principal_id`.
      additionalProperties: false
      properties:
        mandate_hash: {$ref: "#/components/schemas/Hash"}
        agent_jkt: {$ref: "#/components/schemas/Hash"}
        principal_id: {$ref: "#/components/schemas/Hash"}
        reason: {$ref: "#/components/schemas/Reason"}
        actor: {$ref: "#/components/schemas/Actor"}

    Enrolment:
      type: object
      additionalProperties: false
      required: [chain]
      properties:
        chain: {type: object, additionalProperties: true, description: "The chain, as the agent holds it."}
        accounts: {type: array, maxItems: 1000, items: {type: string, minLength: 1}}
        reason: {$ref: "#/components/schemas/Reason"}
        actor: {$ref: "#/components/schemas/Actor"}

    Problem:
      type: object
      description: RFC 9457.
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string}
