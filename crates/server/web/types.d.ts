// What the pages use of the API's replies. /api/v1/openapi.json describes all of it.

type Status = "pending" | "approved" | "denied" | "expired";

interface Block {
  label: string;
  lines: [mark: "text" | "kept" | "added" | "removed", text: string][];
}

interface Detail {
  folder: string;
  reasons: string[];
  input: Block[] | null;
  is_masked: boolean;
  actions: { words: string; is_allowed: boolean; verdict: string }[];
}

interface Outcome {
  status: Status;
  actor: string | null;
  run: "held" | "released" | "ran" | "not_run" | "unknown";
  reason_code: string | null;
}

interface ApprovalRequest {
  id: string;
  digest: string;
  status: Status;
  actor: string | null;
  machine: string;
  owner: string;
  person: string | null;
  created_at: string;
  expires_at: string;
  session_id: string;
  tool_name: string;
  repository: string;
  branch: string | null;
  matched_rule: string | null;
  leaves_sandbox: boolean;
  summary: string | null;
  title: string | null;
  detail: Detail | null;
  offer: string[];
  waits_for: { rule: string | null; any_of: string[]; others_only: boolean }[];
  approved_by: string[];
  is_parked: boolean;
  has_agent_gone: boolean;
  may_approve: boolean;
  decision: { decision: "allow" | "deny"; actor: string; message: string | null; grant: string[] } | null;
  outcome: Outcome | null;
}

interface Requests {
  requests: ApprovalRequest[];
  has_more: boolean;
}

interface Me {
  token_id: string;
  owner: string;
  groups: string[];
  is_admin: boolean;
  public_url: string;
  push_key: string;
}

interface Person {
  name: string;
  groups: string[];
  claimed_groups: string[];
}

interface Token {
  id: string;
  kind: "machine" | "device" | "personal" | "link";
  name: string;
  owner: string;
  person: string | null;
  used_at: string | null;
  ends_at: string | null;
  has_push: boolean;
  push_problem: string | null;
}
