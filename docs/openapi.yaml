openapi: "3.1.0"
info:
  title: Allot
  version: "1"
  description: |
    A replicated allocator of cluster resources. api.md explains sessions, events and bounds.

    Any node takes any request, and passes it to the leader if it must. Replies may gain fields, so ignore those that you do not know.
    A request with the header `Allot-Cluster: ID` is unavailable on a node of any other cluster.
servers:
  - {url: "https://127.0.0.1:7460", description: A node with a certificate}
  - {url: "http://127.0.0.1:7460", description: A node without one}
security:
  - {token: []}
  - {}
paths:
  /v1/commands:
    post:
      operationId: submit
      summary: Apply one command or a batch, once a majority has it on disk.
      description: "Only an admin may send these: resolve_recovery, cancel_unreserve, pause, resume. Only a master may open or use the master session."
      security: [{token: [master]}, {token: [admin]}, {}]
      requestBody:
        required: true
        content: {application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Command"}, {$ref: "#/components/schemas/Batch"}]}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Result"}, {$ref: "#/components/schemas/Reply"}]}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/agents:
    get:
      operationId: listAgents
      summary: List agents.
      parameters:
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {name: state, in: query, schema: {type: string, enum: [registered, recovering, unreachable, gone]}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AgentPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/agents/{id}":
    get:
      operationId: getAgent
      summary: Read one agent.
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Agent"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/agents/{id}/usage":
    get:
      operationId: getUsage
      summary: Read an agent's total and allocations at one index, beside what its executors use.
      description: Only the leader has samples, so a stale read of another node shows everything as fully used.
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: reportUsage
      summary: Give the leader a reading of all of an agent's executors. It is kept in memory. Send them in order; the latest is safe to repeat.
      security: [{token: [master]}, {token: [admin]}, {}]
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody:
        required: true
        content: {application/json: {schema: {oneOf: [{$ref: "#/components/schemas/UsageReport"}, {$ref: "#/components/schemas/MesosUsage"}]}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/UsageReceipt"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/frameworks:
    get:
      operationId: listFrameworks
      summary: List frameworks.
      parameters:
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {name: state, in: query, schema: {type: string, enum: [registered, recovering]}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FrameworkPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/frameworks/{id}":
    get:
      operationId: getFramework
      summary: Read one framework.
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Framework"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/frameworks/{id}/why":
    get:
      operationId: explainFramework
      summary: Explain what the next cycle would offer a framework, and why not more.
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/frameworks/{id}/requests/{request}/why":
    get:
      operationId: explainRequest
      summary: Explain what a request waits for, who is ahead of it, and when it should start.
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {name: request, in: path, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RequestExplanation"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/requests:
    get:
      operationId: listRequests
      summary: List requests, by framework and ID.
      parameters:
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/by_request"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {name: state, in: query, schema: {type: string, enum: [waiting, running, finished, expired, failed]}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RequestPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/roles:
    get:
      operationId: listRoles
      summary: List roles.
      parameters:
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RolePage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/offers:
    get:
      operationId: listOffers
      summary: List offers.
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OfferPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/inverse_offers:
    get:
      operationId: listInverseOffers
      summary: List inverse offers.
      parameters:
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_framework"}
        - {name: state, in: query, schema: {type: string, enum: [outstanding, answered]}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/InverseOfferPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/evictions:
    get:
      operationId: listEvictions
      summary: List the evictions that stand, or the latest 10,000 of members that have been released.
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [standing, released], default: standing}}
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {$ref: "#/components/parameters/by_request"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/EvictionPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/accounts:
    get:
      operationId: listAccounts
      summary: List the resource-seconds allocated, by UTC day, role and framework, with what still runs.
      parameters:
        - {name: from, in: query, description: The first day., schema: {type: string, format: date}}
        - {name: to, in: query, description: "The last day, which is included.", schema: {type: string, format: date}}
        - {name: role, in: query, description: Only this role and its descendants., schema: {type: string}}
        - {$ref: "#/components/parameters/subtree"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AccountPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/audit:
    get:
      operationId: listChanges
      summary: List who changed a quota, weight, setting, drain or member, removed an agent or restored a backup, oldest first.
      parameters:
        - {name: kind, in: query, schema: {type: string, enum: [quota, weight, setting, drain, removal, member, restore]}}
        - {name: subject, in: query, description: "Only this role, setting, agent or member.", schema: {type: string}}
        - {name: by, in: query, description: Only the tokens of this name., schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ChangePage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/reservations:
    get:
      operationId: listReservations
      summary: List reservations.
      parameters:
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {name: orphaned, in: query, schema: {type: boolean}}
        - {name: resurrected, in: query, schema: {type: boolean}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ReservationPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations:
    get:
      operationId: listOperations
      summary: List operations.
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/by_agent"}
        - {$ref: "#/components/parameters/by_framework"}
        - {$ref: "#/components/parameters/by_role"}
        - {$ref: "#/components/parameters/subtree"}
        - {name: state, in: query, schema: {type: string, enum: [PENDING, FINISHED, FAILED, ERROR, DROPPED, GONE_BY_OPERATOR]}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/page"}
        - {$ref: "#/components/parameters/stale"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OperationPage"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/state:
    get:
      operationId: getState
      summary: Read everything at one index.
      parameters: [{$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/settings:
    get:
      operationId: getSettings
      summary: Read the settings in force. The command configure changes them.
      parameters: [{$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SettingsReply"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/master:
    get:
      operationId: getMaster
      summary: Read the master session and its recovery.
      parameters: [{$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Master"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/events:
    get:
      operationId: streamEvents
      summary: Stream server-sent events. The data of each is a Message, and its id a cursor.
      parameters:
        - {$ref: "#/components/parameters/cursor"}
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: Stands in for after.}
        - {name: types, in: query, schema: {type: string}, description: "The types of event to keep, with commas between."}
        - {name: ended, in: query, schema: {type: boolean}, description: List the offers that each entry ended.}
      responses:
        "200": {description: OK, content: {text/event-stream: {schema: {type: string}, x-data-schema: {$ref: "#/components/schemas/Message"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/events/resync:
    get:
      operationId: resync
      summary: Get what still stands of the events after a cursor.
      parameters: [{$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Resync"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/members:
    get:
      operationId: listMembers
      summary: List the nodes, as the leader finds them.
      security: [{token: [admin]}, {}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Members"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: addMember
      summary: Make a place for a new node at a Raft address.
      security: [{token: [admin]}, {}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/members/{id}":
    delete:
      operationId: removeMember
      summary: Remove a node, unless the rest would have no quorum.
      security: [{token: [admin]}, {}]
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/transfer:
    post:
      operationId: transfer
      summary: Move leadership to a node, or to any that has caught up.
      security: [{token: [admin]}, {}]
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/Transfer"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/verify:
    post:
      operationId: verify
      summary: Compare the hashes of all replicas at one index.
      security: [{token: [admin]}, {}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/snapshot:
    get:
      operationId: backup
      summary: Stream a backup.
      security: [{token: [admin]}, {}]
      parameters: [{$ref: "#/components/parameters/stale"}]
      responses:
        "200": {description: OK, content: {application/octet-stream: {}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: restore
      summary: Replace the whole state with a backup.
      security: [{token: [admin]}, {}]
      parameters:
        - {name: incarnation, in: query, schema: {type: string, pattern: "^[a-z0-9]{10,26}$"}, description: A random name that makes a repeat do nothing.}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/status:
    get:
      operationId: getStatus
      summary: Read what this node knows of itself.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Read this node's metrics in Prometheus's format.
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /livez:
    get:
      operationId: live
      summary: Succeed while the process runs.
      security: []
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /readyz:
    get:
      operationId: ready
      summary: Succeed if a leader serves and this node has caught up with it, and is not applying a slow entry.
      security: []
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        "4XX": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Unavailable"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Required if the node has tokens. Each has the role reader, master or admin. A route that names no role takes all three.
  parameters:
    id: {name: id, in: query, schema: {type: string}}
    by_agent: {name: agent, in: query, schema: {type: string}}
    by_framework: {name: framework, in: query, schema: {type: string}}
    by_request: {name: request, in: query, schema: {type: string}}
    by_role: {name: role, in: query, schema: {type: string}}
    subtree: {name: subtree, in: query, schema: {type: boolean}, description: The role stands for its descendants too.}
    stale: {name: stale, in: query, schema: {type: boolean}, description: "Answer from this node's replica, even without a quorum."}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, default: 1000}, description: "A page has at most 10,000 items."}
    page: {name: after, in: query, schema: {type: string}, description: The next of the page before.}
    cursor: {name: after, in: query, schema: {type: string}, description: "A cursor from open_session, a read or a message."}
    name: {name: id, in: path, required: true, schema: {type: string}}
  responses:
    Done: {description: OK, content: {application/json: {schema: {type: object, properties: {}}}}}
    Refused:
      description: |
        400 invalid
        401 unauthenticated
        403 forbidden
        404 not_found
        405 invalid
        409 exists, insufficient, offer_gone, agent_gone, fenced, master_exists, session_expired, bad_sequence
        410 resync
        413 too_large
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Unavailable:
      description: |
        503 unavailable, overloaded (not applied, so try again)
        503 outcome_unknown (it may have been applied, so repeat it only in a session)
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    Command:
      oneOf:
        - {$ref: "#/components/schemas/open_session"}
        - {$ref: "#/components/schemas/close_session"}
        - {$ref: "#/components/schemas/configure"}
        - {$ref: "#/components/schemas/add_framework"}
        - {$ref: "#/components/schemas/update_framework"}
        - {$ref: "#/components/schemas/remove_framework"}
        - {$ref: "#/components/schemas/activate_framework"}
        - {$ref: "#/components/schemas/deactivate_framework"}
        - {$ref: "#/components/schemas/suppress"}
        - {$ref: "#/components/schemas/revive"}
        - {$ref: "#/components/schemas/add_agent"}
        - {$ref: "#/components/schemas/update_agent"}
        - {$ref: "#/components/schemas/add_provider"}
        - {$ref: "#/components/schemas/remove_agent"}
        - {$ref: "#/components/schemas/activate_agent"}
        - {$ref: "#/components/schemas/deactivate_agent"}
        - {$ref: "#/components/schemas/drain_agent"}
        - {$ref: "#/components/schemas/undrain_agent"}
        - {$ref: "#/components/schemas/accept"}
        - {$ref: "#/components/schemas/use"}
        - {$ref: "#/components/schemas/decline"}
        - {$ref: "#/components/schemas/release"}
        - {$ref: "#/components/schemas/add_request"}
        - {$ref: "#/components/schemas/update_request"}
        - {$ref: "#/components/schemas/remove_request"}
        - {$ref: "#/components/schemas/apply"}
        - {$ref: "#/components/schemas/unreserve"}
        - {$ref: "#/components/schemas/cancel_unreserve"}
        - {$ref: "#/components/schemas/update_operation"}
        - {$ref: "#/components/schemas/acknowledge_operation"}
        - {$ref: "#/components/schemas/reconcile_operations"}
        - {$ref: "#/components/schemas/resolve_recovery"}
        - {$ref: "#/components/schemas/convert"}
        - {$ref: "#/components/schemas/set_quota"}
        - {$ref: "#/components/schemas/set_weights"}
        - {$ref: "#/components/schemas/set_allowlist"}
        - {$ref: "#/components/schemas/set_unavailability"}
        - {$ref: "#/components/schemas/answer_inverse_offer"}
        - {$ref: "#/components/schemas/pause"}
        - {$ref: "#/components/schemas/resume"}
        - {$ref: "#/components/schemas/use_offered"}
        - {$ref: "#/components/schemas/exclude"}
        - {$ref: "#/components/schemas/clear_policy"}
      discriminator: {propertyName: op}
    Batch:
      description: Commands that run in order, nearly always within one log entry. In a session it is safe to repeat.
      type: object
      additionalProperties: false
      required: [commands]
      properties:
        session: {type: [string, "null"]}
        sequence: {type: [integer, "null"], minimum: 0}
        unanswered: {type: [integer, "null"], minimum: 0, maximum: 3, description: "This sequence, less the lowest that has had no reply yet."}
        commands: {type: array, items: {$ref: "#/components/schemas/Command"}, maxItems: 10000}
      dependentRequired: {session: [sequence], sequence: [session]}
    open_session:
      description: Opens a session or, with a candidate or an epoch above the present one, the master session.
      type: object
      additionalProperties: false
      required: [op, key]
      properties:
        op: {const: open_session}
        key: {type: string}
        epoch: {type: [integer, "null"], minimum: 0}
        mode: {type: [string, "null"], enum: [mesos, "", null]}
        candidate:
          type: [object, "null"]
          additionalProperties: false
          required: [name]
          properties: {name: {type: string}, address: {type: [string, "null"]}, lease_seconds: {type: [number, "null"], minimum: 1, maximum: 3600}}
    close_session:
      description: Ends a session before it expires, and gives up an elected master's lease.
      type: object
      additionalProperties: false
      required: [op, session]
      properties: {op: {const: close_session}, session: {type: string}}
    configure:
      description: Changes the settings that it names.
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: {const: configure}
        min_allocatable: {type: [array, "null"], items: {$ref: "#/components/schemas/Quantities"}}
        fairness_excludes: {type: [array, "null"], items: {type: string}}
        filter_gpu_resources: {type: [boolean, "null"]}
        region: {type: [string, "null"]}
        allocation_interval_seconds: {type: [number, "null"]}
        nested_quota: {type: [boolean, "null"]}
        offer_timeout_seconds: {type: [number, "null"]}
        agent_reregister_timeout_seconds: {type: [number, "null"]}
        recovery_removal_limit: {type: [number, "null"]}
        removals_per_second: {type: [number, "null"]}
        device_resources: {type: [array, "null"], items: {type: string}}
        preempt_for_fair_share: {type: [boolean, "null"]}
        min_run_seconds: {type: [number, "null"]}
        eviction_alarm_seconds: {type: [number, "null"]}
        share_half_life_seconds: {type: [number, "null"]}
        oversubscription: {anyOf: [{$ref: "#/components/schemas/Oversubscription"}, {type: "null"}]}
    add_framework:
      description: Registers a framework.
      type: object
      additionalProperties: false
      required: [op, framework, roles]
      properties:
        op: {const: add_framework}
        refined_reservations: {type: [boolean, "null"]}
        framework: {type: string}
        roles: {type: [array, "null"], items: {type: string}}
        capabilities: {type: [array, "null"], items: {$ref: "#/components/schemas/Capability"}}
        suppressed: {type: [array, "null"], items: {type: string}}
        min_allocatable: {anyOf: [{$ref: "#/components/schemas/Minimums"}, {type: "null"}]}
        constraints: {anyOf: [{$ref: "#/components/schemas/Constraints"}, {type: "null"}]}
        active: {type: [boolean, "null"]}
        used: {type: [array, "null"], items: {$ref: "#/components/schemas/Holding"}}
    update_framework:
      description: Replaces every field of a framework.
      type: object
      additionalProperties: false
      required: [op, framework, roles]
      properties:
        op: {const: update_framework}
        refined_reservations: {type: [boolean, "null"]}
        framework: {type: string}
        roles: {type: [array, "null"], items: {type: string}}
        capabilities: {type: [array, "null"], items: {$ref: "#/components/schemas/Capability"}}
        suppressed: {type: [array, "null"], items: {type: string}}
        min_allocatable: {anyOf: [{$ref: "#/components/schemas/Minimums"}, {type: "null"}]}
        constraints: {anyOf: [{$ref: "#/components/schemas/Constraints"}, {type: "null"}]}
    remove_framework:
      description: Removes a framework, and all that it holds.
      type: object
      additionalProperties: false
      required: [op, framework]
      properties: {op: {const: remove_framework}, framework: {type: string}}
    activate_framework:
      description: Lets a framework have offers.
      type: object
      additionalProperties: false
      required: [op, framework]
      properties: {op: {const: activate_framework}, framework: {type: string}}
    deactivate_framework:
      description: Stops offers to a framework.
      type: object
      additionalProperties: false
      required: [op, framework]
      properties: {op: {const: deactivate_framework}, framework: {type: string}}
    suppress:
      description: Stops offers under some of a framework's roles, or all.
      type: object
      additionalProperties: false
      required: [op, framework]
      properties: {op: {const: suppress}, framework: {type: string}, roles: {type: [array, "null"], items: {type: string}}}
    revive:
      description: Undoes suppress, and drops filters.
      type: object
      additionalProperties: false
      required: [op, framework]
      properties: {op: {const: revive}, framework: {type: string}, roles: {type: [array, "null"], items: {type: string}}}
    add_agent:
      description: Registers an agent, with its report.
      type: object
      additionalProperties: false
      required: [op, agent, total]
      properties:
        op: {const: add_agent}
        agent: {type: string}
        total: {$ref: "#/components/schemas/Resources"}
        hostname: {type: [string, "null"]}
        attributes: {anyOf: [{$ref: "#/components/schemas/Attributes"}, {type: "null"}]}
        region: {type: [string, "null"]}
        zone: {type: [string, "null"]}
        unavailability: {anyOf: [{$ref: "#/components/schemas/Window"}, {type: "null"}]}
        active: {type: [boolean, "null"]}
        used: {type: [array, "null"], items: {$ref: "#/components/schemas/Holding"}}
        resource_version: {type: [integer, "null"], minimum: 0}
        operations: {type: [array, "null"], items: {$ref: "#/components/schemas/ReportedOperation"}}
    update_agent:
      description: Changes an agent. What is left out stays.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties:
        op: {const: update_agent}
        region: {type: [string, "null"]}
        zone: {type: [string, "null"]}
        agent: {type: string}
        total: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        hostname: {type: [string, "null"]}
        attributes: {anyOf: [{$ref: "#/components/schemas/Attributes"}, {type: "null"}]}
        resource_version: {type: [integer, "null"], minimum: 0}
        operations: {type: [array, "null"], items: {$ref: "#/components/schemas/ReportedOperation"}}
    add_provider:
      description: Adds a resource provider's resources to an agent.
      type: object
      additionalProperties: false
      required: [op, agent, total]
      properties:
        op: {const: add_provider}
        agent: {type: string}
        total: {$ref: "#/components/schemas/Resources"}
        used: {type: [array, "null"], items: {$ref: "#/components/schemas/Holding"}}
        operations: {type: [array, "null"], items: {$ref: "#/components/schemas/ReportedOperation"}}
    remove_agent:
      description: Removes an agent as unreachable, or as gone for good.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties: {op: {const: remove_agent}, agent: {type: string}, gone: {type: [boolean, "null"]}}
    activate_agent:
      description: Lets an agent be offered.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties: {op: {const: activate_agent}, agent: {type: string}}
    deactivate_agent:
      description: Stops offers of an agent. From outside the master's session, it stands until activate_agent comes from there too.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties: {op: {const: deactivate_agent}, agent: {type: string}}
    drain_agent:
      description: Keeps new work off an agent and asks its holders to leave, until undrain_agent. It replaces an earlier drain.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties:
        op: {const: drain_agent}
        agent: {type: string}
        deadline_seconds: {type: [number, "null"], minimum: 0, maximum: 31536000, description: How long from now until members are evicted.}
        reason: {type: [string, "null"]}
    undrain_agent:
      description: Ends an agent's drain, if it has one.
      type: object
      additionalProperties: false
      required: [op, agent]
      properties: {op: {const: undrain_agent}, agent: {type: string}}
    accept:
      description: Answers offers, and declines what it does not use.
      type: object
      additionalProperties: false
      required: [op, framework, offers]
      properties:
        op: {const: accept}
        framework: {type: string}
        offers: {type: array, items: {type: string}}
        operations: {type: [array, "null"], items: {$ref: "#/components/schemas/OfferOperation"}}
        use: {type: [array, "null"], items: {$ref: "#/components/schemas/Launch"}}
        refuse_seconds: {type: [number, "null"]}
        confirmed: {type: [boolean, "null"]}
    use:
      description: Turns offered resources into an allocation.
      type: object
      additionalProperties: false
      required: [op, framework, agent, role, resources]
      properties:
        op: {const: use}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        executor: {type: [string, "null"]}
        resources: {$ref: "#/components/schemas/Resources"}
    decline:
      description: Gives back offered resources.
      type: object
      additionalProperties: false
      required: [op, framework, agent, role, resources]
      properties:
        op: {const: decline}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        refuse_seconds: {type: [number, "null"]}
    release:
      description: Gives back allocated resources. It needs resources, executor or both.
      type: object
      additionalProperties: false
      required: [op, framework, agent, role]
      properties:
        op: {const: release}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        executor: {type: [string, "null"]}
        resources: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        requeue: {type: [boolean, "null"], description: "Whether a member of a request waits again. By default it does only if it was evicted."}
    add_request:
      description: Says what a framework needs. Placement events answer it.
      type: object
      additionalProperties: false
      required: [op, framework, request, role, groups]
      properties:
        op: {const: add_request}
        framework: {type: string}
        request: {type: string, description: An ID that the framework chooses. It is in use while the record lives.}
        role: {type: string}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}, minItems: 1}
        gang: {type: [boolean, "null"], description: "All members are placed in one entry, or none."}
        within: {type: [string, "null"], description: An attribute of which all members must share one value.}
        prefer_within: {type: [string, "null"], description: An attribute of which the members should span few values.}
        spread: {type: [string, "null"], description: An attribute over whose values the members are spread.}
        priority: {type: [integer, "null"], description: Higher goes first within the role.}
        duration_seconds: {type: [number, "null"], minimum: 0.001, description: How long a member needs at most.}
        wait_seconds: {type: [number, "null"], minimum: 0, description: It expires if nothing is placed by then. With 0 it gets one cycle.}
        preemptible: {type: [boolean, "null"]}
        requeue: {type: [boolean, "null"], description: "If false, the request fails when a member is evicted or lost."}
    update_request:
      description: Reorders or scales a request. The newest surplus members are evicted.
      type: object
      additionalProperties: false
      required: [op, framework, request]
      properties:
        op: {const: update_request}
        framework: {type: string}
        request: {type: string}
        priority: {type: [integer, "null"]}
        counts: {type: [array, "null"], items: {type: integer, minimum: 0}, description: One for each group. A gang cannot be scaled.}
    remove_request:
      description: Drops the members that wait, and evicts those that run. The record goes with the last release.
      type: object
      additionalProperties: false
      required: [op, framework, request]
      properties: {op: {const: remove_request}, framework: {type: string}, request: {type: string}}
    apply:
      description: Runs operations for a framework and role, or for an operator.
      type: object
      additionalProperties: false
      required: [op, agent, operations]
      properties:
        op: {const: apply}
        agent: {type: string}
        framework: {type: [string, "null"]}
        role: {type: [string, "null"]}
        operations: {type: array, items: {$ref: "#/components/schemas/OfferOperation"}}
        confirmed: {type: [boolean, "null"]}
        rescind: {type: [boolean, "null"]}
    unreserve:
      description: Gives up a role's dynamic reservations, without an offer.
      type: object
      additionalProperties: false
      required: [op, role]
      properties:
        op: {const: unreserve}
        role: {type: string}
        agent: {type: [string, "null"]}
        labels: {anyOf: [{$ref: "#/components/schemas/Labels"}, {type: "null"}]}
        principal: {type: [string, "null"]}
        destroy_volumes: {type: [boolean, "null"]}
        confirmed: {type: [boolean, "null"]}
    cancel_unreserve:
      description: Ends a pending unreserve as FAILED.
      type: object
      additionalProperties: false
      required: [op, id]
      properties: {op: {const: cancel_unreserve}, id: {type: string}, providers_gone: {type: [boolean, "null"]}}
    update_operation:
      description: Passes on an agent's status of an operation.
      type: object
      additionalProperties: false
      required: [op, agent, id, resource_version, state]
      properties:
        op: {const: update_operation}
        agent: {type: string}
        framework: {type: [string, "null"]}
        id: {type: string}
        resource_version: {type: integer, minimum: 0}
        state: {$ref: "#/components/schemas/OperationState"}
        converted: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        message: {type: [string, "null"]}
    acknowledge_operation:
      description: Drops the record of an operation that has ended.
      type: object
      additionalProperties: false
      required: [op, id]
      properties: {op: {const: acknowledge_operation}, framework: {type: [string, "null"]}, id: {type: string}}
    reconcile_operations:
      description: Asks for the status of operations.
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: {const: reconcile_operations}
        framework: {type: [string, "null"]}
        operations: {type: [array, "null"], items: {$ref: "#/components/schemas/Inquiry"}}
        after: {type: [string, "null"], description: The next of the page before.}
    resolve_recovery:
      description: Answers the recovery alarm.
      type: object
      additionalProperties: false
      required: [op, decision]
      properties: {op: {const: resolve_recovery}, decision: {type: string, enum: [remove, wait]}}
    convert:
      description: Replaces resources that a framework holds with others.
      type: object
      additionalProperties: false
      required: [op, framework, agent, role, conversions]
      properties:
        op: {const: convert}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        conversions: {type: array, items: {$ref: "#/components/schemas/Conversion"}}
    set_quota:
      description: Replaces a role's quota.
      type: object
      additionalProperties: false
      required: [op, role]
      properties:
        op: {const: set_quota}
        role: {type: string}
        guarantees: {anyOf: [{$ref: "#/components/schemas/Quantities"}, {type: "null"}]}
        limits: {anyOf: [{$ref: "#/components/schemas/Quantities"}, {type: "null"}]}
    set_weights:
      description: Sets the weights of roles.
      type: object
      additionalProperties: false
      required: [op, weights]
      properties: {op: {const: set_weights}, weights: {type: object, additionalProperties: {type: number}}}
    set_allowlist:
      description: Offers only these hosts. Null allows all.
      type: object
      additionalProperties: false
      required: [op, hostnames]
      properties: {op: {const: set_allowlist}, hostnames: {type: [array, "null"], items: {type: string}}}
    set_unavailability:
      description: Schedules maintenance. Null cancels it. From outside the master's session, it stands until it is cancelled from there too.
      type: object
      additionalProperties: false
      required: [op, agent, unavailability]
      properties:
        op: {const: set_unavailability}
        agent: {type: string}
        unavailability: {anyOf: [{$ref: "#/components/schemas/Window"}, {type: "null"}]}
    answer_inverse_offer:
      description: Answers an inverse offer.
      type: object
      additionalProperties: false
      required: [op, framework, agent]
      properties:
        op: {const: answer_inverse_offer}
        framework: {type: string}
        agent: {type: string}
        status: {type: [string, "null"], enum: [ACCEPT, DECLINE, null]}
        refuse_seconds: {type: [number, "null"]}
    pause: {description: Stops allocation cycles., type: object, additionalProperties: false, required: [op], properties: {op: {const: pause}}}
    resume: {description: Undoes pause., type: object, additionalProperties: false, required: [op], properties: {op: {const: resume}}}
    use_offered:
      description: As use, for a master that does not say whose offer it was.
      type: object
      additionalProperties: false
      required: [op, agent, role, resources]
      properties: {op: {const: use_offered}, agent: {type: string}, role: {type: string}, resources: {$ref: "#/components/schemas/Resources"}}
    exclude:
      description: Declines an offer on an agent that the framework's constraints rule out.
      type: object
      additionalProperties: false
      required: [op, framework, agent, role, resources]
      properties:
        op: {const: exclude}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
    clear_policy:
      description: Removes every quota and weight, and the allowlist.
      type: object
      additionalProperties: false
      required: [op]
      properties: {op: {const: clear_policy}}
    Holding:
      type: object
      additionalProperties: false
      required: [role, resources]
      properties:
        framework: {type: [string, "null"]}
        agent: {type: [string, "null"]}
        role: {type: string}
        executor: {type: [string, "null"]}
        resources: {$ref: "#/components/schemas/Resources"}
    Group:
      description: Some alike members of a request, each of which runs on one agent. It needs resources, pick or both.
      type: object
      additionalProperties: false
      properties:
        count: {type: [integer, "null"], minimum: 0, description: "The default is 1, and only update_request can make it 0."}
        resources: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        pick: {type: [object, "null"], additionalProperties: {type: integer, minimum: 1}, description: How many values of a range or set Allot is to choose.}
        where: {type: [array, "null"], items: {$ref: "#/components/schemas/Where"}}
    Where:
      description: Exactly one test of an attribute, or of hostname, region or zone.
      type: object
      additionalProperties: false
      required: [attribute]
      properties:
        attribute: {type: string}
        in: {type: [array, "null"], items: {type: string}}
        not_in: {type: [array, "null"], items: {type: string}}
        at_least: {type: [number, "null"]}
        at_most: {type: [number, "null"]}
        exists: {type: [boolean, "null"]}
    Window:
      type: object
      additionalProperties: false
      required: [start_seconds]
      properties: {start_seconds: {type: number}, duration_seconds: {type: [number, "null"]}}
    Launch:
      type: object
      additionalProperties: false
      required: [resources]
      properties: {executor: {type: [string, "null"]}, resources: {$ref: "#/components/schemas/Resources"}}
    Conversion:
      type: object
      additionalProperties: false
      required: [consumed, converted]
      properties: {consumed: {$ref: "#/components/schemas/Resources"}, converted: {$ref: "#/components/schemas/Resources"}}
    Inquiry:
      type: object
      additionalProperties: false
      required: [id]
      properties: {id: {type: string}, agent: {type: [string, "null"]}, provider: {type: [string, "null"]}}
    ReportedOperation:
      type: object
      additionalProperties: false
      required: [id, resource_version, state]
      properties:
        id: {type: string}
        framework: {type: [string, "null"]}
        role: {type: [string, "null"]}
        resource_version: {type: integer, minimum: 0}
        state: {$ref: "#/components/schemas/OperationState"}
        operation: {anyOf: [{$ref: "#/components/schemas/OfferOperation"}, {type: "null"}]}
        converted: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        message: {type: [string, "null"]}
    Oversubscription:
      description: What to lend as revocable resources. It is replaced as a whole. Resources are for fixed, and the other fields for slack.
      type: object
      additionalProperties: false
      required: [estimator]
      properties:
        estimator: {type: string, enum: ["off", fixed, slack, external]}
        resources: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
        margin: {type: [number, "null"], minimum: 0, maximum: 1}
        window_seconds: {type: [number, "null"], minimum: 0, maximum: 604800}
        lend_reservations: {type: [boolean, "null"]}
    UsageReport:
      description: An executor that it leaves out has no statistics. Only the external estimator takes an estimate.
      type: object
      additionalProperties: false
      required: [executors]
      properties:
        executors: {type: array, items: {$ref: "#/components/schemas/Sample"}, maxItems: 10000}
        estimate: {anyOf: [{$ref: "#/components/schemas/Resources"}, {type: "null"}]}
    Sample:
      type: object
      additionalProperties: false
      required: [framework, executor]
      properties:
        framework: {type: string}
        executor: {type: string}
        statistics: {anyOf: [{$ref: "#/components/schemas/Statistics"}, {type: "null"}]}
    Statistics:
      description: A Mesos ResourceStatistics. Its other fields are skipped.
      type: object
      properties:
        timestamp: {type: number, minimum: 0}
        cpus_user_time_secs: {type: number, minimum: 0}
        cpus_system_time_secs: {type: number, minimum: 0}
        cpus_limit: {type: number, minimum: 0}
        mem_rss_bytes: {type: number, minimum: 0}
        mem_total_bytes: {type: number, minimum: 0}
        mem_limit_bytes: {type: number, minimum: 0}
    MesosUsage:
      description: A Mesos agent's reply to /monitor/statistics or /containers, which are arrays, or to GET_CONTAINERS, as it is.
      oneOf:
        - {type: array, items: {type: object}}
        - {type: object, required: [type], properties: {type: {const: GET_CONTAINERS}, get_containers: {type: object}}}
    Quantities: {type: object, additionalProperties: {type: number}}
    Minimums: {type: object, additionalProperties: {type: array, items: {$ref: "#/components/schemas/Quantities"}}}
    Capability:
      type: string
      enum:
        [REVOCABLE_RESOURCES, GPU_RESOURCES, SHARED_RESOURCES, REGION_AWARE, MULTI_ROLE, PARTITION_AWARE, RESERVATION_REFINEMENT,
         TASK_KILLING_STATE]
    OperationState: {type: string, enum: [PENDING, FINISHED, FAILED, ERROR, DROPPED, GONE_BY_OPERATOR, UNREACHABLE, RECOVERING, UNKNOWN]}
    Resources:
      description: "Mesos's text form, such as cpus:4;mem:4096, or its JSON. Replies use arrays."
      type: [array, string]
      items: {$ref: "#/components/schemas/Resource"}
    Attributes:
      description: "Mesos's text form, such as rack:r1, or its JSON. Replies use arrays."
      type: [array, string]
      items: {$ref: "#/components/schemas/Attribute"}
    Resource:
      description: A Mesos v1 Resource. Here and in Mesos's other objects, unknown fields are skipped and numbers may be quoted.
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: string, enum: [SCALAR, RANGES, SET]}
        scalar: {$ref: "#/components/schemas/Scalar"}
        ranges: {$ref: "#/components/schemas/Ranges"}
        set: {$ref: "#/components/schemas/Set"}
        reservations: {type: array, items: {$ref: "#/components/schemas/ReservationInfo"}}
        disk: {$ref: "#/components/schemas/Disk"}
        revocable: {type: object}
        shared: {type: object}
        provider_id: {$ref: "#/components/schemas/Text"}
        role: {type: string}
        reservation: {$ref: "#/components/schemas/ReservationInfo"}
    Attribute:
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: string, enum: [SCALAR, RANGES, TEXT]}
        scalar: {$ref: "#/components/schemas/Scalar"}
        ranges: {$ref: "#/components/schemas/Ranges"}
        text: {$ref: "#/components/schemas/Text"}
    Scalar: {type: object, required: [value], properties: {value: {type: [number, string]}}}
    Text: {type: object, required: [value], properties: {value: {type: string}}}
    Ranges: {type: object, properties: {range: {type: array, items: {$ref: "#/components/schemas/Range"}}}}
    Range: {type: object, required: [begin, end], properties: {begin: {type: [number, string]}, end: {type: [number, string]}}}
    Set: {type: object, properties: {item: {type: array, items: {type: string}}}}
    ReservationInfo:
      type: object
      properties:
        type: {type: string, enum: [STATIC, DYNAMIC]}
        role: {type: string}
        principal: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
    Labels: {type: object, properties: {labels: {type: array, items: {$ref: "#/components/schemas/Label"}}}}
    Label: {type: object, required: [key], properties: {key: {type: string}, value: {type: string}}}
    Disk:
      type: object
      properties:
        source: {$ref: "#/components/schemas/DiskSource"}
        persistence: {$ref: "#/components/schemas/Persistence"}
        volume: {$ref: "#/components/schemas/Volume"}
    DiskSource:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [PATH, MOUNT, BLOCK, RAW]}
        path: {$ref: "#/components/schemas/Directory"}
        mount: {$ref: "#/components/schemas/Directory"}
        vendor: {type: string}
        id: {type: string}
        metadata: {$ref: "#/components/schemas/Labels"}
        profile: {type: string}
    Directory: {type: object, properties: {root: {type: string}}}
    Persistence: {type: object, required: [id], properties: {id: {type: string}, principal: {type: string}}}
    Volume:
      type: object
      required: [container_path, mode]
      properties: {container_path: {type: string}, mode: {type: string, enum: [RW, RO]}, host_path: {type: string}}
    OfferOperation:
      description: A Mesos v1 Offer.Operation, with its body under the name of its type in lower case.
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [RESERVE, UNRESERVE, CREATE, DESTROY, GROW_VOLUME, SHRINK_VOLUME, CREATE_DISK, DESTROY_DISK]}
        id: {$ref: "#/components/schemas/Text"}
        reserve: {$ref: "#/components/schemas/ReserveBody"}
        unreserve: {$ref: "#/components/schemas/ReserveBody"}
        create: {$ref: "#/components/schemas/VolumesBody"}
        destroy: {$ref: "#/components/schemas/VolumesBody"}
        grow_volume: {$ref: "#/components/schemas/ResizeBody"}
        shrink_volume: {$ref: "#/components/schemas/ResizeBody"}
        create_disk: {$ref: "#/components/schemas/DiskBody"}
        destroy_disk: {$ref: "#/components/schemas/DiskBody"}
    ReserveBody:
      type: object
      required: [resources]
      properties:
        source: {type: array, items: {$ref: "#/components/schemas/Resource"}}
        resources: {type: array, items: {$ref: "#/components/schemas/Resource"}}
    VolumesBody: {type: object, required: [volumes], properties: {volumes: {type: array, items: {$ref: "#/components/schemas/Resource"}}}}
    ResizeBody:
      type: object
      required: [volume]
      properties:
        volume: {$ref: "#/components/schemas/Resource"}
        addition: {$ref: "#/components/schemas/Resource"}
        subtract: {$ref: "#/components/schemas/Scalar"}
    DiskBody:
      type: object
      required: [source]
      properties: {source: {$ref: "#/components/schemas/Resource"}, target_type: {type: string, enum: [MOUNT, BLOCK]}, target_profile: {type: string}}
    Constraints: {type: object, properties: {role_constraints: {type: object, additionalProperties: {$ref: "#/components/schemas/RoleConstraints"}}}}
    RoleConstraints: {type: object, required: [groups], properties: {groups: {type: array, items: {$ref: "#/components/schemas/ConstraintGroup"}}}}
    ConstraintGroup:
      type: object
      required: [attribute_constraints]
      properties: {attribute_constraints: {type: array, items: {$ref: "#/components/schemas/Constraint"}}}
    Constraint:
      type: object
      required: [selector, predicate]
      properties: {selector: {$ref: "#/components/schemas/Selector"}, predicate: {$ref: "#/components/schemas/Predicate"}}
    Selector: {type: object, properties: {attribute_name: {type: string}, pseudoattribute_type: {type: string, enum: [HOSTNAME, REGION, ZONE]}}}
    Predicate:
      type: object
      properties:
        exists: {type: object}
        not_exists: {type: object}
        text_equals: {$ref: "#/components/schemas/Text"}
        text_not_equals: {$ref: "#/components/schemas/Text"}
        text_matches: {$ref: "#/components/schemas/Regex"}
        text_not_matches: {$ref: "#/components/schemas/Regex"}
    Regex: {type: object, required: [regex], properties: {regex: {type: string}}}
    Reply:
      type: object
      required: [index, results]
      properties: {index: {type: integer, minimum: 0}, results: {type: array, items: {$ref: "#/components/schemas/Result"}}}
    Result:
      description: The answer to one command. It has an index when it is the whole of a reply.
      type: object
      properties:
        index: {type: integer, minimum: 0}
        id: {type: string}
        state: {$ref: "#/components/schemas/OperationState"}
        operations: {type: array, items: {$ref: "#/components/schemas/OperationStatus"}}
        next: {type: string, description: The after for the next page of reconcile_operations.}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        resend: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        reconcile: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        pending: {type: integer, minimum: 0}
        session: {type: string}
        cursor: {type: string}
        window: {type: integer, minimum: 2, description: How many batches the session may have on their way.}
        epoch: {type: integer, minimum: 1, description: The one that a candidate has won.}
        error: {$ref: "#/components/schemas/Error"}
    OperationStatus:
      type: object
      required: [id, state, resource_version]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/OperationState"}
        resource_version: {type: integer, minimum: 0}
        framework: {type: string}
        agent: {type: string}
        message: {type: string}
    Checkpoint:
      type: object
      required: [resource_version, total]
      properties: {resource_version: {type: integer, minimum: 0}, total: {$ref: "#/components/schemas/Resources"}}
    Delivery:
      type: object
      required: [id, resource_version]
      properties:
        id: {type: string}
        framework: {type: string}
        role: {type: string}
        resource_version: {type: integer, minimum: 0}
        operation: {$ref: "#/components/schemas/OfferOperation"}
    Error:
      description: Codes are stable. Messages are for people.
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          enum:
            [invalid, unauthenticated, forbidden, not_found, exists, insufficient, offer_gone, agent_gone, fenced, master_exists, session_expired,
             bad_sequence, resync, too_large, overloaded, unavailable, outcome_unknown]
        message: {type: string}
    Failure: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}
    Agent:
      description: It has an index when it is the whole of a reply.
      type: object
      required: [agent, state, active, hostname, attributes, resource_version, confirmed_version, total, available, offered, allocated]
      properties:
        index: {type: integer, minimum: 0}
        agent: {type: string}
        state: {type: string, enum: [registered, recovering, unreachable, gone]}
        active: {type: boolean}
        hostname: {type: string}
        region: {type: string}
        zone: {type: string}
        attributes: {$ref: "#/components/schemas/Attributes"}
        unavailability: {$ref: "#/components/schemas/Window"}
        deactivated_by_operator: {type: boolean}
        unavailability_by_operator: {type: boolean}
        drain:
          type: object
          required: [since]
          properties:
            reason: {type: string}
            since: {type: string, format: date-time}
            deadline: {type: string, format: date-time}
            seconds_left: {type: number, minimum: 0, description: The cluster time until the deadline.}
        overdrawn: {type: boolean}
        resource_version: {type: integer, minimum: 0}
        confirmed_version: {type: integer, minimum: 0}
        total: {$ref: "#/components/schemas/Resources"}
        available: {$ref: "#/components/schemas/Resources"}
        offered: {type: array, items: {$ref: "#/components/schemas/Offer"}}
        allocated: {type: array, items: {$ref: "#/components/schemas/Holding"}}
        converting: {type: array, items: {$ref: "#/components/schemas/Holding"}}
        estimate: {$ref: "#/components/schemas/Resources", description: The revocable part of the total that oversubscription adds.}
        evictions: {type: array, items: {$ref: "#/components/schemas/Eviction"}}
    Usage:
      description: Neither slack counts what is revocable. What has no fresh statistics is taken to be fully used.
      type: object
      required: [index, total, executors, usage_slack, allocation_slack]
      properties:
        index: {type: integer, minimum: 0}
        total: {$ref: "#/components/schemas/Resources"}
        executors: {type: array, items: {$ref: "#/components/schemas/ExecutorUsage"}}
        usage_slack: {$ref: "#/components/schemas/Quantities", description: What is allocated and not used.}
        allocation_slack: {$ref: "#/components/schemas/Quantities", description: What is not allocated.}
    ExecutorUsage:
      description: The executor is empty for what a framework has allocated to none. Used and peak lack a name whose present use is not known.
      type: object
      required: [framework, executor, allocated]
      properties:
        framework: {type: string}
        executor: {type: string}
        allocated: {$ref: "#/components/schemas/Resources"}
        statistics: {$ref: "#/components/schemas/Statistics"}
        used: {$ref: "#/components/schemas/Quantities"}
        peak: {$ref: "#/components/schemas/Quantities"}
    UsageReceipt:
      type: object
      required: [index, matched, ignored]
      properties:
        index: {type: integer, minimum: 0}
        matched: {type: integer, minimum: 0}
        ignored: {type: integer, minimum: 0, description: Executors that have no allocation on the agent.}
    Eviction:
      description: It asks the master to end an executor, and stands until these resources are released. They are revocable, or those of a member of a request.
      type: object
      required: [framework, agent, role, executor, resources, index]
      properties:
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        executor: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        index: {type: integer, minimum: 0}
        request: {type: string}
        cause: {$ref: "#/components/schemas/EvictionCause"}
        for: {$ref: "#/components/schemas/Requester"}
        age_seconds: {type: number, description: Since a member was evicted.}
        overdue: {type: boolean, description: It has gone unreleased for so long that it raises an alarm.}
        released: {type: boolean}
    EvictionCause: {type: string, description: "Why a member is evicted: guarantee, priority, fair_share, hold, gang, drain or removed. Later versions add more."}
    Requester:
      description: Whom a member is evicted for. It is only a role if that role's frameworks take offers.
      type: object
      required: [role]
      properties:
        framework: {type: string}
        request: {type: string}
        role: {type: string}
    RequestState: {type: string, enum: [waiting, running, finished, expired, failed]}
    Request:
      description: The fields of add_request, with the present priority and counts, and how far it has come. Waiting, running and done count members.
      type: object
      required: [framework, request, role, groups, state, members, waiting, running, done, waiting_by_group, number, age_seconds]
      properties:
        framework: {type: string}
        request: {type: string}
        role: {type: string}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        gang: {type: boolean}
        within: {type: string}
        prefer_within: {type: string}
        spread: {type: string}
        priority: {type: integer}
        duration_seconds: {type: number}
        wait_seconds: {type: number}
        preemptible: {type: boolean}
        requeue: {type: boolean}
        state: {$ref: "#/components/schemas/RequestState"}
        members: {type: array, items: {$ref: "#/components/schemas/RequestMember"}, description: "Those that run, oldest first. Evicted ones stay until they are released."}
        waiting: {type: integer, minimum: 0}
        running: {type: integer, minimum: 0}
        done: {type: integer, minimum: 0}
        waiting_by_group: {type: array, items: {type: integer, minimum: 0}}
        started: {type: boolean, description: "Some member has been placed, so it can no longer expire."}
        within_value: {type: string, description: The value of within that the members who run share.}
        number: {type: integer, minimum: 0, description: The lower is the older.}
        age_seconds: {type: number}
        hold: {type: boolean, description: Room is being held for it.}
        removed: {type: boolean, description: The record only waits for its members to be released.}
    RequestMember:
      type: object
      required: [executor, group, agent, resources]
      properties:
        executor: {type: string, description: A name that Allot never gives again.}
        group: {type: integer, minimum: 0, description: An index into the request's groups.}
        agent: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        devices: {type: object, additionalProperties: {type: array, items: {type: integer, minimum: 0}}, description: "Indexes on the agent, by resource name."}
    RequestExplanation:
      type: object
      required: [index, framework, request, state, waiting, cause, text, ahead]
      properties:
        index: {type: integer, minimum: 0}
        framework: {type: string}
        request: {type: string}
        state: {$ref: "#/components/schemas/RequestState"}
        waiting: {type: integer, minimum: 0}
        cause:
          type: string
          description: nothing, paused, framework, release, retry, cycle, evictions, impossible, limit, guarantee, offers, held or room. Later versions add more.
        text: {type: string}
        remedy: {type: string}
        evicting: {type: integer, minimum: 0, description: How many members have been evicted for it and not released.}
        victims: {type: array, description: The first few of those., items: {$ref: "#/components/schemas/Eviction"}}
        preempted:
          description: The last time that members of its own were evicted for another.
          type: object
          required: [cause, for, age_seconds]
          properties:
            cause: {$ref: "#/components/schemas/EvictionCause"}
            for: {$ref: "#/components/schemas/Requester"}
            age_seconds: {type: number}
        ahead: {type: integer, minimum: 0, description: How many requests come before it.}
        first:
          description: The first few of them.
          type: array
          items: {type: object, required: [framework, request], properties: {framework: {type: string}, request: {type: string}}}
        hold: {type: boolean}
        starts_in_seconds: {type: number, description: "When it should start at the latest, if that is known."}
    Framework:
      description: It has an index when it is the whole of a reply.
      type: object
      required: [framework, state, active, roles, suppressed, capabilities, offered, allocated]
      properties:
        index: {type: integer, minimum: 0}
        framework: {type: string}
        state: {type: string, enum: [registered, recovering]}
        active: {type: boolean}
        roles: {type: array, items: {type: string}}
        suppressed: {type: array, items: {type: string}}
        capabilities: {type: array, items: {$ref: "#/components/schemas/Capability"}}
        min_allocatable: {$ref: "#/components/schemas/Minimums"}
        constraints: {$ref: "#/components/schemas/Constraints"}
        refined_reservations: {type: boolean}
        offered: {type: array, items: {$ref: "#/components/schemas/Offer"}}
        allocated: {type: array, items: {$ref: "#/components/schemas/Holding"}}
        converting: {type: array, items: {$ref: "#/components/schemas/Holding"}}
    Role:
      type: object
      required: [role, weight, share, frameworks, guarantees, limits, held, reserved, consumed]
      properties:
        role: {type: string}
        weight: {type: number}
        share: {type: number}
        frameworks: {type: integer, minimum: 0}
        guarantees: {$ref: "#/components/schemas/Quantities"}
        limits: {$ref: "#/components/schemas/Quantities"}
        unknown_resources: {type: array, items: {type: string}, description: The names in the quota that no agent has as a scalar.}
        held: {$ref: "#/components/schemas/Quantities"}
        allocated: {$ref: "#/components/schemas/Quantities", description: The part of held that is in use.}
        offered: {$ref: "#/components/schemas/Quantities", description: The part of held that is in unanswered offers.}
        reserved: {$ref: "#/components/schemas/Quantities"}
        consumed: {$ref: "#/components/schemas/Quantities"}
        borrowed: {$ref: "#/components/schemas/Quantities"}
        lent: {$ref: "#/components/schemas/Quantities"}
        waiting: {$ref: "#/components/schemas/Quantities"}
    Offer:
      type: object
      required: [id, framework, agent, role, resources, index, sequence]
      properties:
        id: {type: string}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        index: {type: integer, minimum: 0}
        sequence: {type: integer, minimum: 0}
        age_seconds: {type: number, minimum: 0, description: Only the list of offers has it.}
    InverseOffer:
      type: object
      required: [framework, agent, unavailability, state, index]
      properties:
        framework: {type: string}
        agent: {type: string}
        unavailability: {$ref: "#/components/schemas/Window"}
        state: {type: string, enum: [outstanding, answered]}
        status: {type: string, enum: [ACCEPT, DECLINE]}
        index: {type: integer, minimum: 0}
    Explanation:
      type: object
      required: [index, framework, agents, reasons]
      properties:
        index: {type: integer, minimum: 0}
        framework: {type: string}
        agents: {type: integer, minimum: 0}
        reasons:
          type: array
          items:
            type: object
            required: [cause, agents, examples, text]
            properties:
              role: {type: string}
              cause: {type: string, description: "One of those in why.md, such as limit or held. Later versions add more."}
              agents: {type: integer, minimum: 0}
              examples: {type: array, items: {type: string}}
              who: {type: array, items: {type: string}}
              text: {type: string}
              remedy: {type: string}
    Reservation:
      type: object
      required: [agent, role, resources, orphaned]
      properties:
        agent: {type: string}
        role: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        orphaned: {type: boolean}
        resurrected: {type: boolean}
    Operation:
      type: object
      required: [id, state, resource_version]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/OperationState"}
        resource_version: {type: integer, minimum: 0}
        framework: {type: string}
        agent: {type: string}
        message: {type: string}
        role: {type: string}
        operation: {$ref: "#/components/schemas/OfferOperation"}
        converted: {$ref: "#/components/schemas/Resources"}
        unconfirmed: {type: array, items: {type: string}}
        in_use: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        blocking: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        away: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        failing: {type: array, items: {$ref: "#/components/schemas/UnreserveFailure"}}
    UnreserveFailure:
      type: object
      required: [agent, failures]
      properties: {agent: {type: string}, failures: {type: integer, minimum: 1}, message: {type: string}}
    SettingsReply:
      type: object
      required: [index, settings]
      properties: {index: {type: integer, minimum: 0}, settings: {$ref: "#/components/schemas/Settings"}}
    Settings:
      type: object
      properties:
        min_allocatable: {type: array, items: {$ref: "#/components/schemas/Quantities"}}
        fairness_excludes: {type: array, items: {type: string}}
        filter_gpu_resources: {type: boolean}
        region: {type: string}
        allocation_interval_seconds: {type: number}
        nested_quota: {type: boolean}
        offer_timeout_seconds: {type: number}
        agent_reregister_timeout_seconds: {type: number}
        recovery_removal_limit: {type: number}
        removals_per_second: {type: number}
        device_resources: {type: array, items: {type: string}}
        preempt_for_fair_share: {type: boolean}
        min_run_seconds: {type: number}
        eviction_alarm_seconds: {type: number}
        share_half_life_seconds: {type: number}
        oversubscription: {$ref: "#/components/schemas/Oversubscription"}
    Master:
      description: It has an index and a cursor when it is the whole of a reply.
      type: object
      required: [epoch, sequence, live, recovery]
      properties:
        index: {type: integer, minimum: 0}
        cursor: {type: string}
        epoch: {type: integer, minimum: 0}
        sequence: {type: integer, minimum: 0}
        mode: {type: string}
        name: {type: string}
        address: {type: string}
        lease_seconds: {type: number}
        live: {type: boolean}
        last_heard_seconds: {type: number}
        recovery: {$ref: "#/components/schemas/Recovery"}
    Recovery:
      type: object
      required: [state, agents, missing_agents, missing_frameworks, seconds_left]
      properties:
        state: {type: string, enum: [waiting, alarm, removing, complete]}
        agents: {type: integer, minimum: 0}
        missing_agents: {type: integer, minimum: 0}
        missing_frameworks: {type: integer, minimum: 0}
        seconds_left: {type: number}
    State:
      type: object
      required: [index, cursor, master, settings, paused, roles, frameworks, agents, offers, inverse_offers, reservations, operations, evictions, requests]
      properties:
        index: {type: integer, minimum: 0}
        cursor: {type: string}
        master: {$ref: "#/components/schemas/Master"}
        settings: {$ref: "#/components/schemas/Settings"}
        allowlist: {type: array, items: {type: string}}
        paused: {type: boolean}
        roles: {type: array, items: {$ref: "#/components/schemas/Role"}}
        frameworks: {type: array, items: {$ref: "#/components/schemas/Framework"}}
        agents: {type: array, items: {$ref: "#/components/schemas/Agent"}}
        offers: {type: array, items: {$ref: "#/components/schemas/Offer"}}
        inverse_offers: {type: array, items: {$ref: "#/components/schemas/InverseOffer"}}
        reservations: {type: array, items: {$ref: "#/components/schemas/Reservation"}}
        operations: {type: array, items: {$ref: "#/components/schemas/Operation"}}
        evictions: {type: array, items: {$ref: "#/components/schemas/Eviction"}}
        requests: {type: array, items: {$ref: "#/components/schemas/Request"}}
    Event:
      description: |
        Its type is offer, rescind, inverse_offer, placement, request_ended, eviction, operation, operation_status, alarm, agent_removed,
        framework_removed or fenced. Ignore any other.
      type: object
      required: [type]
      properties:
        type: {type: string}
        id: {type: string}
        framework: {type: string}
        agent: {type: string}
        role: {type: string}
        executor: {type: string}
        resources: {$ref: "#/components/schemas/Resources"}
        sequence: {type: integer, minimum: 0}
        unavailability: {$ref: "#/components/schemas/Window"}
        gone: {type: boolean}
        epoch: {type: integer, minimum: 0}
        resource_version: {type: integer, minimum: 0}
        operation: {$ref: "#/components/schemas/OfferOperation"}
        state: {anyOf: [{$ref: "#/components/schemas/OperationState"}, {$ref: "#/components/schemas/RequestState"}]}
        request: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/RequestMember"}}
        cause: {$ref: "#/components/schemas/EvictionCause"}
        for: {$ref: "#/components/schemas/Requester"}
        alarm: {type: string, description: "One of recovery, unreserve, eviction, divergence and resurrected. Later versions add more."}
        message: {type: string}
    Message:
      description: The events of one log entry.
      type: object
      required: [index, cursor, events]
      properties:
        index: {type: integer, minimum: 0}
        cursor: {type: string}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        ended: {type: array, items: {type: string}}
    Resync:
      type: object
      required: [index, cursor, events, outstanding]
      properties:
        index: {type: integer, minimum: 0}
        cursor: {type: string}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        outstanding: {type: array, items: {type: string}}
    Status:
      type: object
      required: [id, role, leader, cluster, term, applied_index, format, members, votes, alarms]
      properties:
        id: {type: string}
        role: {type: string, enum: [leader, follower, candidate]}
        leader: {type: string}
        cluster: {type: string}
        waiting: {type: string}
        term: {type: integer, minimum: 0}
        applied_index: {type: integer, minimum: 0}
        applying:
          type: object
          description: The entry that the node is applying, if any, and how long that has taken so far. A snapshot has no index.
          required: [seconds]
          properties: {index: {type: integer, minimum: 1}, seconds: {type: number, minimum: 0}}
        format: {type: integer, minimum: 1}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        votes: {type: boolean}
        alarms: {type: array, items: {$ref: "#/components/schemas/Alarm"}}
    Member: {type: object, required: [id, address], properties: {id: {type: string}, address: {type: string}}}
    Alarm: {type: object, required: [alarm, message], properties: {alarm: {type: string}, message: {type: string}}}
    MemberStatus:
      type: object
      required: [id, address, state, reachable, applied_index, format]
      properties:
        id: {type: string}
        address: {type: string}
        state: {type: string, enum: [leader, voter, joining, expected, diverged]}
        reachable: {type: boolean}
        applied_index: {type: integer, minimum: 0}
        format: {type: integer, minimum: 0}
    Transfer: {type: object, properties: {to: {type: string}}}
    Verification:
      type: object
      required: [index, diverged, replicas]
      properties:
        index: {type: integer, minimum: 0}
        diverged: {type: boolean}
        replicas: {type: array, items: {$ref: "#/components/schemas/Replica"}}
    Replica: {type: object, required: [id, hash], properties: {id: {type: string}, hash: {type: string}}}
    Health: {type: object, required: [status], properties: {status: {type: string, enum: [alive, ready]}}}
    AgentPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Agent"}}, next: {type: string}}
    FrameworkPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Framework"}}, next: {type: string}}
    RolePage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Role"}}, next: {type: string}}
    OfferPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Offer"}}, next: {type: string}}
    InverseOfferPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/InverseOffer"}}, next: {type: string}}
    EvictionPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Eviction"}}, next: {type: string}}
    Account:
      type: object
      required: [day, role, framework, resource_seconds]
      properties:
        day: {type: string, format: date}
        role: {type: string}
        framework: {type: string}
        resource_seconds: {type: object, additionalProperties: {type: number, minimum: 0}, description: "By name of scalar resource. Each is exact, with up to six decimals."}
    AccountPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Account"}}, next: {type: string}}
    Change:
      type: object
      required: [number, by, kind, subject, from, to]
      properties:
        number: {type: integer, minimum: 1}
        time: {type: string, format: date-time, description: The leader's wall clock.}
        by:
          type: object
          description: The token. It is empty on a cluster without tokens.
          properties: {name: {type: string}, role: {type: string}}
        master_session: {type: boolean}
        kind: {type: string, enum: [quota, weight, setting, drain, removal, member, restore]}
        subject: {type: string}
        from: {type: string, description: For people. The wording may change.}
        to: {type: string, description: For people. The wording may change.}
    ChangePage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Change"}}, next: {type: string}}
    RequestPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Request"}}, next: {type: string}}
    ReservationPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Reservation"}}, next: {type: string}}
    OperationPage:
      type: object
      required: [index, items]
      properties: {index: {type: integer, minimum: 0}, items: {type: array, items: {$ref: "#/components/schemas/Operation"}}, next: {type: string}}
    Members: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/MemberStatus"}}}}
