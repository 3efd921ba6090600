// The parts of the REST API's answers that the dashboard reads. /openapi.json has them whole.

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined>;

interface Summary {
  id: string; project: string; goal: string; outcome: string; cause: string | null; reason: string; needs: string[];
  digest: string | null; parts: number; partsPassed: number; attempts: number; costUsd: number | null;
  branch: string | null; updatedAt: string | null;
}
interface Detail extends Summary {
  report: LoopReport | null; limits: Limits | null; sequence: number | null;
  isPaused: boolean; waiting: { until: string; reason: string } | null; pullRequest: string | null;
  estimate: { leastUsd: number; mostUsd: number; loops: number } | null;
}
interface Limits { maxUsd?: number; maxTokens?: number; maxTimeMs?: number }
interface Findings { concerns: Concern[]; pinning: { summary: string; functions: PinnedFunction[] } | null }
interface PinnedFunction { name: string; place: string; lastLine: number | null; status: string; reason: string | null }
interface Verification extends Findings {
  outcome: string; reason: string; base: string; commit: string | null; failures: string[]; output: string | null;
  established: string[]; notChecked: string[];
}
interface LoopReport extends Findings {
  loop: string; branch: string | null; goal: string; commit: string | null; signer: string | null; tokens: number | null; elapsedMs: number; parts: Part[];
  assurance: Assurance; plan: Plan | null; interventions: { at: string; actor: string; action: string }[];
  tree: string; case?: string; blockedEdits?: string[]; vetoes?: { tree: string; critique: string }[];
  baseMoved?: { branch: string; commits: number };
  impact: { tree: string; level: string; reasons: string[]; findings: string[] } | null;
  items?: { id: string; outcome: string; reason: string }[];
}
interface Concern {
  id: string; files: string[]; message: string; place?: string; before?: string; after?: string; dispute?: string;
  accepted?: { by: string; reason?: string };
}
interface Part { id: string; title: string; after: string[]; status: string; isUnderway: boolean; attempts: number }
interface Criterion { id: string; verdict: string; summary: string }
interface Assurance { established: string[]; notChecked: string[]; claimed: string[]; flaky: string[] }
interface Plan {
  revision: number; sha256: string; goal: string; reviewed: boolean; revisable: boolean; attempts: number; limits: Limits;
  protected: string[]; hiddenChecks: number; workers: string[]; guidance: string[];
  parts?: PlannedPart[]; advice?: { kind: string; reason: string };
  verify?: string[]; setup?: string[]; criteria?: string[]; nonGoals?: string[]; decisions?: string[]; context?: string[];
  assumptions?: string[]; risks?: string[]; questions?: string[]; copy?: string[]; allowEdit?: string[]; knownFailures?: string[]; skills?: string[];
}
interface PlannedPart {
  id: string; objective: string; role?: string; after?: string[]; skills?: string[]; verify?: string[]; criteria?: string[];
  artifacts?: string[];
}
interface Run {
  id: string; subject: string | Record<string, string>; startedAt: string; endedAt: string | null; verdict: string | null;
  summary: string | null; moments: Moment[]; change: [string, string] | null;
}
interface Moment {
  at: string; text: string; isGood: boolean | null; said: string | null; criteria: Criterion[]; costUsd: number | null;
  tokens: number | null;
}
interface Patch { text: string; isCut: boolean }
interface Attempt { diff: Patch | null; logs: { title: string; text: string }[]; screenshots: { name: string; url: string }[] }
interface Receipt { payload: string }
interface Session { token: { name: string; scopes: string[] }; roots: string[] }

/** Where a loop's page gets its data: from a server, or from the file that it is in. */
interface Source {
  attempt(run: string): Promise<Attempt>;
  change(): Promise<Patch | null>;
  receipt(): Promise<Receipt | null>;
  may(scope: string): boolean;
  act(operation: string, input?: object): Promise<void>;
  followUp(goal: string): Promise<void>;
}
type Frozen = { change: Patch | null } & (
  { detail: Detail; runs: Run[]; attempts: Record<string, Attempt>; receipt: Receipt | null } | { verification: Verification });

interface DiffFile { path: string; notes: string[]; lines: DiffLine[]; added: number; removed: number }
/** `near` is where a removed line was, in the new file. */
interface DiffLine { kind: 'hunk' | 'same' | 'added' | 'removed'; text: string; before?: number; after?: number; near?: number }
/** A remark on a file's lines, from `line` to any `lastLine`. */
interface Mark {
  path?: string; line: number; lastLine?: number | null; label: string; tone: string; urgency: number; needsDecision?: boolean;
  note(): Child;
}
interface Rulings { controls(concern: Concern): Child }
