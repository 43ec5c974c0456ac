// The replies of the node, for editors and type checkers. No browser loads this file.
// They follow internal/survey, and the API for the rest.

/**
 * @template T
 * @typedef {{items: T[], before: number, total: number}} Page
 */

/**
 * @typedef {Record<string, number>} Amounts
 * @typedef {{total: number, allocated: number, offered: number, reserved: number, free: number}} Split
 * @typedef {{firm: Record<string, Split>, revocable: Record<string, Split>}} Capacity
 * @typedef {{held: Amounts, share: number}} Standing
 * @typedef {{agent: string, framework: string, role: string, executor: string, state: string, resources: string,
 *   request: string, cause: string, devices: Record<string, number[]>}} Holding
 * @typedef {{role: string, framework?: string, request?: string}} Requester
 * @typedef {{agent: string, framework: string, role: string, executor: string, resources: string, request: string,
 *   cause: string, for?: Requester, overdue?: boolean}} Eviction
 * @typedef {{role: string, agents: number, reserved: Amounts}} Orphan
 * @typedef {{id: string, type: string, framework: string, agent: string, role: string, resources: string,
 *   unconfirmed: number, in_use: number, blocking: number}} Operation
 *
 * @typedef {{id: string, hostname: string, marks: string[], capacity: Capacity}} Agent
 * @typedef {Agent & {region: string, zone: string, attributes: string[], total: string, available: string,
 *   holdings: Page<Holding>, drain?: Drain}} AgentDetail
 * @typedef {{reason: string, since: string, deadline?: string, seconds_left?: number}} Drain
 * @typedef {Standing & {role: string, subscribed: boolean, suppressed: boolean, agents: number}} Member
 * @typedef {Standing & {id: string, marks: string[], roles: Page<Member>}} Framework
 * @typedef {Framework & {capabilities: string[]}} FrameworkDetail
 * @typedef {Standing & {name: string, weight: number, frameworks: number, guarantees: Amounts, limits: Amounts,
 *   consumed: Amounts, borrowed: Amounts, lent: Amounts, waiting: Amounts, unknown_resources: string[]}} Role
 * @typedef {{id: string, framework: string, role: string, marks: string[], priority: number, gang: boolean, preemptible: boolean,
 *   waiting: number, running: number, groups: Page<{count: number, each: Amounts}>, age_seconds: number,
 *   reason?: string, remedy?: string, never?: boolean, ahead?: number, starts_in_seconds?: number, evicting?: number,
 *   victims?: Omit<Eviction, "resources">[], preempted?: {cause: string, for: Requester, age_seconds: number}}} Request
 * @typedef {{marks: Amounts, requests: Page<Request>}} Queue
 * @typedef {{value: string, agents: number, whole: number, capacity: Capacity}} Domain
 * @typedef {{attribute: string, attributes: string[], values: Page<Domain>}} Domains
 *
 * @typedef {{id: string, address: string, state?: string, reachable?: boolean, applied_index?: number}} ClusterNode
 * @typedef {{id: string, leader: string, cluster: string, waiting?: string, term: number, applied_index: number,
 *   members: ClusterNode[], alarms: {alarm: string, message: string}[]}} Status
 * @typedef {{state: string, agents: number, missing_agents: number, missing_frameworks: number, seconds_left: number}} Recovery
 * @typedef {{epoch: number, name?: string, address?: string, live: boolean, last_heard_seconds?: number, recovery: Recovery}} Master
 * @typedef {{node: Status, master: Master, paused: boolean, agents: Amounts,
 *   frameworks: Amounts, offers: number, estimator: string, capacity: Capacity, operations: Page<Operation>,
 *   orphans: Page<Orphan>, evictions: Page<Eviction>, released: Page<Eviction>, kept: Amounts,
 *   waiting: {requests: number, members: number}}} Summary
 *
 * @typedef {{used: number, idle: number, unmeasured: number}} Use
 * @typedef {{agents: number, sampled: number, resources: Record<string, Use>}} Usage
 * @typedef {{framework: string, executor: string, used?: Amounts, peak?: Amounts}} Executor
 *
 * @typedef {{role: string, cause: string, agents: number, examples?: string[], text: string, remedy?: string}} Reason
 * @typedef {{index: number, agents: number, reasons: Reason[]}} Explanation
 */

export {};
