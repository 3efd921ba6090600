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
  estimate: { leastUsd: number; mostUsd: number; loops: number } | null;
}
interface Limits { maxUsd?: number; maxTokens?: number; maxTimeMs?: number }
interface LoopReport {
  goal: string; commit: string | null; signer: string | null; tokens: number | null; elapsedMs: number; parts: Part[];
  assurance: Assurance; plan: Plan | null; interventions: { at: string; actor: string; action: string }[];
  tree: string; concerns: Concern[];
  impact: { tree: string; level: string; reasons: string[]; findings: string[] } | null;
  items?: { id: string; outcome: string; reason: string }[];
}
interface Concern {
  message: string; place?: string; before?: string; after?: string; dispute?: string;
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
  summary: string | null; moments: Moment[];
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
  diff(): Promise<Patch | null>;
  receipt(): Promise<Receipt | null>;
  may(scope: string): boolean;
  act(operation: string, input?: object): Promise<void>;
}
interface Frozen { detail: Detail; runs: Run[]; attempts: Record<string, Attempt>; diff: Patch | null; receipt: Receipt | null }
