// What the server sends.

export interface Problem {
  error: string;
  hint: string | null;
}

export interface Session {
  id: string;
  short_id: string;
  title: string;
  workspace: string;
  last_activity_at: string;
  expires_at: string | null;
  pinned: boolean;
  source: string | null;
  owner?: string;
  active_leaf: string;
  turns: number;
  parent?: string;
  run_state?: string;
}

export interface SessionPage {
  sessions: Session[];
  next_cursor: string | null;
}

export interface Delegation extends Session {
  call: string | null;
}

export interface Details {
  session: Session;
  /** The session whose turn a delegated run is part of, or else the session itself. */
  top: string;
  children: Delegation[];
  attachments: string[];
  past_retention: boolean;
  is_folder_gone: boolean;
  source_gone: { is_kept: boolean } | null;
  turns_off_path: number;
  warnings: string[];
  resume: { agent: string; command: string }[];
  destinations: string[];
}

export interface Workspaces {
  here: string;
  workspaces: { path: string; sessions: number }[];
}

export interface Item {
  anchor: string;
  html: string;
  damaged: boolean;
  chars: number;
  more_chars: number;
  more_thinking: number[];
}

export interface HistoryPage {
  items: Item[];
  next_cursor: string | null;
  next_anchor: string | null;
  is_latest: boolean;
  passage: string | null;
  revision: number;
}

export interface Question {
  id: string;
  tool: string;
  arguments: string;
  is_delegated: boolean;
}

export interface TurnStatus {
  running: boolean;
  text: string;
  output: string;
  activity: string;
  approval: Question | null;
  notices: string[];
  problem: Problem | null;
  leaf: string | null;
  jobs: number;
}

/** What is happening that is not in the store. */
export interface Live {
  connection: "open" | "down" | "locked";
  turns: Record<string, TurnStatus>;
  held: Record<string, { process: number | null; is_here: boolean }>;
  import: number | null;
}

/** What a person asks to change. What is left out follows the rules of `/agent` and `/model`. */
export interface Switch {
  agent?: string;
  model?: string;
  base_url?: string;
}

/** The outcome of the switches in a session that has not begun. Only the server makes one. */
export type Picked = Record<keyof Switch, string | null>;

export interface NextTurnChoice {
  model: string | null;
  host: string | null;
  address: string | null;
  is_config_gone: boolean;
  agent: string | null;
  problem: Problem | null;
  models: string[];
  agents: string[];
  for_new_session: Picked | null;
}

export type Pieces = [text: string, matches: boolean][];

export interface Excerpt {
  branch?: string;
  anchor: string;
  role: string;
  agent: string;
  start: number;
  created_at: string;
  delegated_run?: string;
  pieces: Pieces;
}

export interface Match {
  session: string;
  title_pieces: Pieces;
  workspace: string;
  match: "all" | "some";
  copies?: string[];
  omitted_matches: number;
  excerpts: Excerpt[];
}

export interface SearchPage {
  total_sessions: number;
  next_offset: number | null;
  sessions: Match[];
  meaning_warning?: string;
  corrections?: { word: string; searched: string }[];
}

export interface Total {
  requests: number;
  unknown_requests: number;
  underpriced_requests: number;
  input_tokens: number | null;
  cached_tokens: number | null;
  cache_write_tokens?: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
  unpriced_models: string[];
}

export interface Day {
  date: string;
  total: Total;
  shares: Record<string, { cost: number; tokens: number; low: { cost: boolean; tokens: boolean } }>;
}

export interface Usage {
  total: Total;
  groups: Record<string, Total>;
  days: Day[];
  prices_as_of: string;
}

export interface Stats {
  path: string;
  sessions: number;
  database_bytes: number;
  payload_bytes: number;
  wal_bytes: number;
  retention_days: number | "never";
  largest: { id: string; title: string; bytes: number }[];
}

export interface Turn {
  turn: number;
  anchor: string;
  created_at: string;
  prompt: string;
  tool_calls: number;
  files: string[];
}

export interface Outline {
  turns: Turn[];
  total: number;
}

export interface TreeNode {
  id: string;
  parent: string | null;
  kind: string;
  preview: string;
  active: boolean;
  created_at: string;
}

export interface Tree {
  active_leaf: string;
  branch_count: number;
  nodes: TreeNode[];
}

export interface ChangedFiles {
  files: { path: string; changes: number; last_changed_at: string }[];
  commits: SessionCommit[];
  pull_requests: PullRequest[];
}

export interface SessionCommit {
  hash: string | null;
  subject: string;
}

export interface PullRequest {
  number: number;
  url: string;
}

export interface LogEntry {
  date: string;
  worktree: string;
  repository: string;
  session: string;
  anchor: string | null;
  title: string;
  source: string;
  owner?: string;
  request: string;
  outcome: string | null;
  turns: number;
  branches: string[];
  files: string[];
  commits: SessionCommit[];
  pull_requests: PullRequest[];
  usage: Total;
}

export interface Log {
  entries: LogEntry[];
  has_earlier: boolean;
}

export interface Grep {
  sessions: {
    session: Session;
    lines: { anchor: string; delegated_run: string | null; role: string; line: number; pieces: Pieces }[];
  }[];
  has_more: boolean;
}

export interface Place {
  session: string;
  delegated_run?: string;
  anchor: string;
  created_at: string;
  source: string;
}

export interface Reasons extends Place {
  title: string;
  prompt: string;
  go_ahead?: string;
  reason?: string;
  evidence?: string;
}

export interface FileChange extends Reasons {
  commit?: string;
  has_result: boolean;
  call: Item;
}

export interface Annotation {
  path: string;
  lines: { number: number; text: string; change?: number | null }[];
  changes: Reasons[];
}

export interface Version extends Place {
  version: number;
  event: string;
  doubt: string | null;
  bytes: number | null;
  has_text: boolean;
  /** Only the version that was asked for has these. */
  text?: string;
  more_chars?: number;
  command?: string;
}

export interface Versions {
  path: string;
  versions: Version[];
}

export interface Share extends Reasons {
  lines: number;
  evidence: string;
  cost_usd: number | null;
}

export interface CommitBlame {
  repository: string;
  commits: { hash: string; subject: string }[];
  sessions: Share[];
  related?: Share[];
  added_lines: number;
  agent_lines: number;
  guessed_lines: number;
}

export interface Blame {
  path: string;
  line: string | null;
  changes: FileChange[];
  next_offset: number | null;
}

export interface Sources {
  followed: { path: string; sources: string[]; sessions: number; files: number }[];
  found: { path: string; source: string }[];
}

export interface ImportReport {
  sources: Record<string, { imported: number; updated: number; unchanged: number }>;
  deleted_here: number;
  skipped_records: number;
  failed: { path: string; error: string }[];
}

export interface Handoff {
  text: string;
  remarks: string[];
}
