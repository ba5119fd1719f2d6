openapi: 3.0.3
info:
  title: Procura platform API
  version: "1"
  description: >-
    Served under the platform's `public_url`. Amounts are in the currency's minor units, and times in Unix seconds. A
    request's body may have 512 KiB, and an unknown member is an error. The wallets' OpenID4VP endpoints and the people's
    pages are reached only through links that the platform gives, and are not described here.
  license: {name: Apache-2.0}
servers:
  - url: https://localhost:8443

paths:
  /v1/mandate-requests:
    post:
      operationId: requestMandate
      summary: Open a request for a person to answer within ten minutes
      security: [{agentsToken: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
      responses:
        "201":
          description: Show the person `page` or `link`, and keep `id`.
          headers:
            Location: {required: true, description: Where the result is., schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Ticket"}}}
        "400":
          description: "`invalid_request`, or a refusal code such as `malformed` or `lifetime_policy`."
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413":
          description: "`body_too_large`."
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/mandate-requests/{id}:
    get:
      operationId: getResult
      summary: Collect a request's result
      description: An approved chain can be read until a day after its mandate ends.
      security: [{agentsToken: []}]
      parameters:
        - {name: id, in: path, required: true, description: The ticket's., schema: {type: string}}
      responses:
        "200":
          description: The request as it stands.
          content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/mandates/{id}/revoke:
    post:
      operationId: revokeMandate
      summary: End a mandate for good; repeating it succeeds
      security: [{adminToken: []}]
      parameters:
        - $ref: "#/components/parameters/MandateID"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/mandates/{id}/suspend:
    post:
      operationId: suspendMandate
      summary: Stop a mandate until it is reinstated
      security: [{adminToken: []}]
      parameters:
        - $ref: "#/components/parameters/MandateID"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Revoked"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/mandates/{id}/reinstate:
    post:
      operationId: reinstateMandate
      summary: Make a suspended mandate usable again
      security: [{adminToken: []}]
      parameters:
        - $ref: "#/components/parameters/MandateID"
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Revoked"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /status/{list}:
    get:
      operationId: getStatusList
      summary: Fetch the Token Status List that a mandate names
      description: It also takes HTTP's conditional and range requests.
      security: []
      parameters:
        - {name: list, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The signed list.
          content: {application/statuslist+jwt: {schema: {type: string}}}
        "404": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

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
      summary: Tell whether the store and the audit log are available
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

components:
  securitySchemes:
    agentsToken: {type: http, scheme: bearer, description: The text in `token_file`.}
    adminToken: {type: http, scheme: bearer, description: The text in `admin_token_file`.}

  parameters:
    MandateID: {name: id, in: path, required: true, description: "The mandate's, not the ticket's.", schema: {type: string}}

  responses:
    Changed:
      description: The change is durable.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [id, status]
            properties:
              id: {type: string}
              status: {type: string, enum: [valid, suspended, revoked]}
    Text:
      description: Plain text.
      content: {text/plain: {schema: {type: string}}}
    Unauthorized:
      description: "`unauthorized`: the token is missing or wrong."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    NotFound:
      description: "`not_found`."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Revoked:
      description: "`revoked`, which is final."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unavailable:
      description: "`internal` or `audit_unavailable`: repeat the call."
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Request:
      type: object
      additionalProperties: false
      required: [agent_jwk, actions, ttl_seconds]
      properties:
        agent_jwk: {$ref: "#/components/schemas/JWK"}
        actions: {$ref: "#/components/schemas/Actions"}
        counterparties: {$ref: "#/components/schemas/Counterparties"}
        limits: {$ref: "#/components/schemas/Limits"}
        ttl_seconds: {type: integer, format: int64, minimum: 1, maximum: 7776000, description: How long the mandate lasts.}
        max_depth: {type: integer, minimum: 0, maximum: 5, description: How many levels of sub-agents may follow.}
        purpose: {type: string, description: Words for the person.}
        constraints: {$ref: "#/components/schemas/Constraints"}
        principal: {$ref: "#/components/schemas/Principal"}
        emandate: {type: string, enum: [pid, sca], description: "Asks for an e-mandate, signed with this credential. Needs the extension `emandate`."}

    Ticket:
      type: object
      required: [id, link, page, expires]
      properties:
        id: {type: string, description: Collects the result. It is for the agent alone.}
        link: {type: string, description: Opens the request in a wallet. Whoever has it can answer.}
        page: {type: string, description: "Shows the request in a browser, with the link as a QR code."}
        expires: {type: integer, format: int64, description: From when no answer is taken.}

    Result:
      type: object
      required: [state, mandate]
      properties:
        state: {type: string, enum: [pending, approved, refused, expired], description: Only `pending` ever changes.}
        mandate: {$ref: "#/components/schemas/Mandate"}
        chain: {$ref: "#/components/schemas/Chain"}
        reason: {type: string, description: "The wallet's error code, such as `access_denied`."}

    Mandate:
      type: object
      required: [v, id, agent, actions, nbf, exp, status]
      properties:
        v: {type: string}
        id: {type: string}
        agent:
          type: object
          required: [jwk]
          properties:
            jwk: {$ref: "#/components/schemas/JWK"}
        actions: {$ref: "#/components/schemas/Actions"}
        counterparties: {$ref: "#/components/schemas/Counterparties"}
        limits: {$ref: "#/components/schemas/Limits"}
        nbf: {type: integer, format: int64}
        exp: {type: integer, format: int64}
        delegation:
          type: object
          required: [max_depth]
          properties:
            max_depth: {type: integer}
        purpose: {type: string}
        status:
          type: object
          required: [status_list]
          properties:
            status_list:
              type: object
              required: [uri, idx]
              properties:
                uri: {type: string}
                idx: {type: integer, format: int64}
        constraints: {$ref: "#/components/schemas/Constraints"}
        principal: {$ref: "#/components/schemas/Principal"}

    Chain:
      type: object
      description: The person's approval. It holds personal data, so keep it out of logs.
      required: [root, delegations]
      properties:
        root:
          type: object
          required: [transaction_data, presentation]
          properties:
            transaction_data: {type: string, description: What the wallet showed.}
            presentation: {type: string, description: "The PID, as an SD-JWT VC with key binding."}
            mandate: {type: object, additionalProperties: true, description: "The mandate, beside an e-mandate."}
            presentations: {type: object, additionalProperties: {type: string}, description: "The extensions' credentials: `sca`, `representation`."}
        delegations: {type: array, items: {type: string}}

    JWK: {type: object, additionalProperties: true, description: The agent's public P-256 key.}
    Actions: {type: array, minItems: 1, items: {type: string}, description: "Names such as `payments.transfer`, trees such as `payments.*`, or `*`."}
    Counterparties: {type: array, minItems: 1, items: {type: string}, description: "Hosts, or trees such as `*.example`. If left out, anyone may be paid."}

    Limits:
      type: object
      description: Give at least one cap.
      additionalProperties: false
      required: [currency]
      properties:
        currency: {type: string, pattern: "^[A-Z]{3}$"}
        per_operation: {type: integer, format: int64, minimum: 0}
        total: {type: integer, format: int64, minimum: 0}

    Constraints:
      type: object
      description: Needs the extension `constraints`.
      additionalProperties: false
      properties:
        audiences: {type: array, items: {type: string}, description: The only services that may be called.}
        uses: {type: integer, format: int64, description: "A cap on the number of calls, reads included."}
        periods:
          type: array
          description: Caps within each calendar period, in UTC.
          items:
            type: object
            additionalProperties: false
            required: [per]
            properties:
              per: {type: string, enum: [day, week, month, year]}
              total: {type: integer, format: int64}
              uses: {type: integer, format: int64}
        arguments:
          type: array
          description: What each call's arguments must hold.
          items:
            type: object
            additionalProperties: false
            required: [at]
            properties:
              at: {type: string, description: An RFC 6901 pointer.}
              in: {type: array, items: {nullable: true}}
              min: {type: number}
              max: {type: number}
              prefix: {type: string}

    Principal:
      type: object
      description: The legal person on whose behalf the mandate is given. Needs the extension `legal_person`.
      additionalProperties: false
      required: [type, euid]
      properties:
        type: {type: string, enum: [legal_person]}
        euid: {type: string}
        role: {type: string}

    Problem:
      type: object
      description: RFC 9457.
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string}
