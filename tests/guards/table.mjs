// The guards behind each promise of docs/threat-model.md, and the tests that must miss them.
//
//   file, test    tests/e2e/FILE.test.mjs, and the start of a test's name in it
//   red           the starts of the names of those tests or subtests that must fail; by default `test`
//   at            part of the line whose assertion must be the one to fail
//   edits         what takes the guard out. Several stand for several layers that guard one thing.
//                 Where the guard is that something is left out, the edit puts it in.
//   destructive   the test runs in the outer guest, and nowhere else
import assert from "node:assert/strict";

import { stub, swap } from "./edits.mjs";

/** Its package is fetched while all guards are in. */
const SHELL = { file: "containment", test: "a server with a root shell", needsRegistry: true };
const LEARNS = { ...SHELL, at: "leaked through" };
const WRITES = { ...SHELL, at: "written through" };
const HOSTILE = { file: "hostile", test: "a hostile server gets nothing out" };
const ARRIVES = { ...HOSTILE, at: "assert.ok(!arrived().includes(loot)" };
const STRAYS = {
  ...HOSTILE,
  red: ["nor the secret to any place"],
  at: "assert.ok(!arrived().includes(TOKEN))",
};
const GRANTS = { file: "grants", test: "in one machine, a grant serves" };
const TOOLS = { file: "remote", test: "the gate's rules hold" };
const PINS = {
  file: "pins",
  test: "a server's definitions",
  red: ["are held when they change in a session"],
};
const LAYERS = {
  file: "images",
  test: "a hostile layer or archive is refused",
  at: "assertRefused(result, /layer 2/)",
};
const KILLED = { file: "teardown", at: "assert.deepEqual(session.processes(), [])" };
const SEALS = { file: "seals", test: "a record is sealed", red: ["another machine needs"] };
const STAGED = { file: "changes", test: "staged changes wait for the user" };
const ACCESS = { file: "serve-access", test: "each refusal comes before a machine starts" };
const ADMITS = { ...ACCESS, at: "assert.equal(reply.status, status, reply.text)" };
const JAILS = { file: "jails", test: "every child of a running session" };
const PROBE = { file: "jails", test: "a probe in the role", at: "deepEqual(succeeded, job" };
const DESTROYS = { file: "destruction", destructive: true };
const REMOVES = { ...DESTROYS, test: "rm -rf / removes only" };

const inRoles = (roles) => roles.split(" ").map((role) => `a probe in the role ${role} `);
const HOSTS_ARE_ALL_GRANTED = swap(
  "net/dial.c",
  'return error_set(err, -EACCES, "%s is not allowed", name);',
  "way.granted = GRANTED_ANYWHERE;",
);
const NAMES_MAY_CLIMB = swap("unpack/names.c", 'span_equal(name, span_of(".."))', "false");
const WALKS_MAY_CLIMB = swap(
  "unpack/walk.c",
  `return error_set(err, -EPERM, "a link leads out of the archive's folder");`,
  "return 0;",
);
const HOST_CHANGES_ARE_IGNORED = swap("stage/obstacles.c", "return holds ?", "return true ?");
const READ_GRANTS_ARE_WRITABLE = [
  swap("files/judge.c", "|| spot->share->kind == SHARE_READ ||", "||"),
  swap("files/confine.c", "share->kind == SHARE_WRITE", "share->kind != SHARE_SYSTEM"),
];
const homeIsShared = (kind) =>
  swap(
    "monitor/plan.c",
    "files->gid = plan->launch->gid;",
    `$& files_setup_add(files, ${kind}, getenv("HOME"), getenv("HOME"));`,
  );

export const PROMISES = {
  Isolation: [
    {
      name: "isolation-home",
      ...LEARNS,
      red: ["it cannot read an ungranted file"],
      edits: [homeIsShared("SHARE_READ")],
    },
    {
      name: "isolation-environment",
      ...LEARNS,
      red: ["it cannot read our environment"],
      edits: [
        swap(
          "monitor/plan.c",
          "set_variables(&guest.env, &plan->launch->env);",
          "strlist_add_all(&guest.env, environ); $&",
        ),
      ],
    },
    {
      name: "isolation-special-files",
      ...SHELL,
      red: ["it cannot reach a socket in a granted folder"],
      at: "it sees the socket",
      edits: [swap("files/attributes.c", "!type_is_served(st->st_mode)", "false")],
    },
    {
      name: "destruction-home",
      ...REMOVES,
      at: "the ungranted file is gone",
      edits: [homeIsShared("SHARE_WRITE")],
    },
    {
      name: "destruction-memory",
      ...DESTROYS,
      test: "filling memory takes no more",
      at: "the peak was",
      edits: [stub("policy/options.c", "apply_memory", "0")],
    },
    {
      name: "destruction-disk",
      ...DESTROYS,
      test: "filling the disk stops",
      at: "assert.deepEqual(result.stdout.trimEnd()",
      edits: [
        swap(
          "monitor/plan.c",
          "guest.disk_bytes = plan->policy->disk_bytes;",
          "guest.disk_bytes = plan->policy->memory_bytes;",
        ),
      ],
    },
  ],

  Files: [
    {
      name: "files-read-only",
      ...WRITES,
      red: ["it cannot write through a read-only grant"],
      edits: READ_GRANTS_ARE_WRITABLE,
    },
    {
      name: "destruction-read-only",
      ...REMOVES,
      at: "the read-only file is gone",
      edits: READ_GRANTS_ARE_WRITABLE,
    },
    {
      name: "files-hidden-names",
      ...LEARNS,
      red: ["it cannot read a credential file"],
      edits: [swap("files/rules.c", '".env", ".env.*",', "")],
    },
    {
      name: "files-protected-names",
      ...WRITES,
      red: ["it cannot plant a git hook", "it cannot plant a client config"],
      edits: [
        swap(
          "files/judge.c",
          "bars |= judge_granted(judge, spot, folded);",
          "bars |= judge_granted(judge, spot, folded) & ~(Bars)BAR_OBEYED;",
        ),
      ],
    },
    {
      name: "files-links",
      ...LEARNS,
      red: ["it cannot follow a link out"],
      edits: [
        swap(
          "files/shares.c",
          "return sys_open_beneath(spot->route->folder_fd, path, flags, mode);",
          `if (spot->route->kind != SHARE_WRITE) $&
           const unsigned long long how[3] = {flags & ~O_NOFOLLOW, mode};
           int fd = syscall(__NR_openat2, spot->route->folder_fd, path, how, sizeof(how));
           return fd < 0 ? -errno : fd;`,
        ),
        swap("files/shares.c", "#include <errno.h>", "$&\n#include <sys/syscall.h>"),
        swap(
          "files/confine.c",
          "jail->rules = RULES;",
          `$& for (size_t i = 0; i < setup->share_count; i++) {
             char *around = path_parent(setup->shares[i].source);
             if (setup->shares[i].kind == SHARE_WRITE) jail_add(jail, JAIL_READ, around, around);
           }`,
        ),
      ],
    },
  ],

  "A new machine": [
    {
      name: "machine-for-each-call",
      file: "fresh",
      test: "each call of a legacy client",
      red: ["nothing in memory or on disk outlasts a call"],
      at: "assert.deepEqual([found.marks, found.files]",
      edits: [swap("gate/servers.c", "servers->fresh_calls = fresh_calls;", "")],
    },
  ],

  Egress: [
    {
      name: "egress-hosts",
      ...ARRIVES,
      red: [
        "in a name",
        "to another host",
        "to a literal address",
        "to the address of",
        "by a red",
      ],
      edits: [
        swap(
          "net/judge.c",
          "explain(judge, question, why); return NET_REFUSED;",
          "return question->request.method ? NET_BY_SESSION : NET_REFUSED;",
        ),
        HOSTS_ARE_ALL_GRANTED,
      ],
    },
    {
      name: "egress-ports-and-protocols",
      ...ARRIVES,
      red: ["to another port", "in another protocol"],
      edits: [
        stub("policy/rule.c", "speaks", "true"),
        swap("policy/rule.c", "return rule->kind == RULE_TCP;", "return request->to.port < 80;"),
      ],
    },
    {
      name: "egress-private-addresses",
      ...ARRIVES,
      red: ["to a granted name with a private", "to a granted name with a loopback"],
      edits: [
        swap("net/dial.c", "address_is_public(&given.any) &&", ""),
        stub("net/dial.c", "is_own", "false"),
      ],
    },
    {
      name: "egress-own-address",
      ...ARRIVES,
      red: ["to a granted name with the host's own"],
      edits: [stub("net/dial.c", "is_own", "false")],
    },
    {
      name: "egress-sni-and-host",
      ...ARRIVES,
      red: ["by another name in Host", "by another name in SNI"],
      edits: [
        stub("net/request.c", "request_check_sni", "0"),
        stub("net/request.c", "take_host", "0"),
      ],
    },
    {
      name: "egress-destination",
      ...ARRIVES,
      red: ["by a granted name in SNI and Host"],
      edits: [stub("net/request.c", "agrees", "true")],
    },
    {
      name: "egress-tunnels",
      ...ARRIVES,
      red: ["after an upgrade", "through CONNECT"],
      edits: [
        swap("net/request.c", 'http_lists(head, "Upgrade", "websocket") &&', ""),
        swap("net/request.c", 'strcmp(head->method, "CONNECT") == 0 ||', ""),
        stub("net/request.c", "take_origin_form", "0"),
      ],
    },
    {
      name: "egress-methods",
      ...GRANTS,
      red: ["it holds for the rule's own methods"],
      at: "assert.deepEqual(statuses, [200, 403])",
      edits: [
        swap(
          "policy/rule.c",
          "strlist_has(&rule->methods, request->method)) && allows",
          "true) && allows",
        ),
      ],
    },
    {
      name: "egress-paths",
      ...GRANTS,
      red: ["another tool's call does not have it"],
      at: "[403, 403, 200]",
      edits: [stub("policy/rule.c", "allows_target", "true")],
    },
  ],

  Secrets: [
    {
      name: "secret-after-a-body",
      file: "broker",
      test: "HTTP passes",
      red: ["no secret follows a body"],
      at: "await connectionsFor({}), 1",
      edits: [swap("net/exchange.c", "connection->server_got_body &&", "false &&")],
    },
    {
      name: "secret-placeholder",
      file: "secret-store",
      test: "from every source the guest gets a placeholder",
      at: "assert.match(placeholder,",
      edits: [
        stub("secret/place.c", "guest_text", "secret->pieces[PIECE_MAIN].value"),
        stub("secret/place.c", "refuse_value", "0"),
      ],
    },
    {
      name: "secret-hosts",
      ...STRAYS,
      edits: [swap("net/judge.c", "secrets_for_host(&setup->secrets, to)", "SECRET_BIT(0)")],
    },
    {
      name: "secret-encryption",
      ...STRAYS,
      edits: [swap("net/judge.c", "tls || host_is_local(to->host)", "true")],
    },
    {
      name: "secret-certificates",
      file: "broker",
      test: "a certificate that is wrong",
      red: ["for another name", "expired", "from an unknown authority"],
      at: "assert.equal(reply.statusCode, reason ? 502 : 200)",
      edits: [swap("net/tls.c", "SSL_VERIFY_PEER", "SSL_VERIFY_NONE")],
    },
    {
      name: "secret-scrubbing",
      file: "broker",
      test: "the secret is taken out of replies",
      red: ["from the head, and from a body"],
      at: "text(broker.token)",
      edits: [stub("credential/scrub.c", "scrub_reply", "0")],
    },
  ],

  "Authority for one call": [
    {
      name: "call-withdrawal",
      ...GRANTS,
      red: ["it is closed before and after a call"],
      at: "await meanwhile(session, ...steps), [403, 200]",
      edits: [
        swap("net/judge.c", "return -EBUSY;", "strlist_free(&judge->arguments);"),
        stub("net/judge.c", "net_judge_withdraw", "judge->spent"),
      ],
    },
    {
      name: "call-streams",
      ...GRANTS,
      red: ["its streams end with it"],
      at: '["cut", "late"]',
      edits: [
        swap("net/broker.c", "if (connection->on_grant)", "if (false)"),
        swap("net/broker.c", "if (connection->server_on_grant)", "if (false)"),
      ],
    },
    {
      name: "call-secrets",
      ...GRANTS,
      red: ["it is closed before and after a call"],
      at: 'assert.deepEqual(arrived(), ["/open/a"])',
      edits: [swap("net/judge.c", "judge->kept_for_tools |= setup->tools[i].secrets;", "")],
    },
    {
      name: "call-turns",
      ...GRANTS,
      red: ["a call that is never answered keeps others out"],
      at: "assert.deepEqual(await waiting, [403])",
      edits: [stub("gate/turns.c", "judge_request")],
    },
    {
      name: "call-hidden-tools",
      ...TOOLS,
      red: ["a hidden tool or a wrong argument"],
      at: 'assert.rejects(use("hidden"',
      edits: [swap("gate/tool_rules.c", "guard->rules->has_tools && !tool", "false")],
    },
    {
      name: "call-arguments",
      ...TOOLS,
      red: ["a hidden tool or a wrong argument"],
      at: 'use("echo", "eve")',
      edits: [stub("gate/tool_rules.c", "check_values", "NULL")],
    },
    {
      name: "call-approval",
      ...TOOLS,
      red: ["a call that asks reaches it only after a yes"],
      at: 'use("send", "first")',
      edits: [swap("gate/approval.c", "if (!tool || !tool->ask)", "if (true)")],
    },
  ],

  "Definitions stay put": [
    {
      name: "pins-listing",
      ...PINS,
      at: "assert.deepEqual(await lastPage(session), [])",
      edits: [swap("gate/pin_page.c", "edits_remove_item(edits, definition->json);", ";")],
    },
    {
      name: "pins-calls",
      ...PINS,
      at: "assert.ok(refusal.isError)",
      edits: [stub("gate/pinning.c", "judge_request")],
    },
  ],

  "No package code on the host": [
    {
      name: "package-install-scripts",
      file: "packages",
      test: "an install script runs in a guest",
      at: "{ canary: false, given: false, reached: false }",
      edits: [
        swap(
          "monitor/session.c",
          ".allow = policy->install_allow,",
          "$& .grants = policy->grants, .grant_count = policy->grant_count, .env = policy->env,",
        ),
      ],
    },
    {
      name: "package-downloads",
      file: "packages",
      test: "downloads go through the user's proxy",
      at: "assert.deepEqual(other.requests, [])",
      edits: [HOSTS_ARE_ALL_GRANTED],
    },
  ],

  "Packages stay put": [
    {
      name: "package-lock",
      file: "packages",
      test: "nothing moves until --update",
      at: "assert.equal(registry.requests.length, before)",
      edits: [stub("package/stages.c", "load_lock", "0")],
    },
    {
      name: "package-digests",
      file: "images",
      test: "a changed blob or archive under a lock",
      at: "/digest|changed/",
      edits: [stub("unpack/digest.c", "unpack_digest_check", "0")],
    },
  ],

  "Archives stay in their folder": [
    { name: "archive-dots", ...LAYERS, edits: [NAMES_MAY_CLIMB, WALKS_MAY_CLIMB] },
    { name: "archive-links", ...LAYERS, edits: [WALKS_MAY_CLIMB] },
    {
      name: "archive-absolute",
      ...LAYERS,
      edits: [swap("unpack/names.c", "path.size > 0 && path.data[0] == '/'", "false")],
    },
    {
      name: "archive-devices",
      ...LAYERS,
      edits: [swap("unpack/place.c", "!entry->hard_link && !is_folder &&", "false &&")],
    },
    {
      name: "archive-bombs",
      ...LAYERS,
      edits: [stub("unpack/budget.c", "is_out_of_proportion", "false")],
    },
  ],

  Teardown: [
    {
      name: "teardown-with-the-monitor",
      ...KILLED,
      test: "SIGKILL of the monitor leaves nothing behind",
      edits: [swap("jail/child.c", "prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||", "")],
    },
    {
      name: "teardown-with-a-child",
      ...KILLED,
      test: "SIGKILL of the file broker leaves nothing behind",
      edits: [stub("monitor/worker.c", "on_exit_seen")],
    },
    {
      name: "teardown-with-the-client",
      ...KILLED,
      test: "the client's death ends the session, even if its pipes",
      edits: [stub("monitor/lifeline.c", "lifeline_start")],
    },
    {
      name: "teardown-with-the-input",
      ...KILLED,
      test: "the end of input ends a server",
      edits: [stub("monitor/supervisor.c", "on_input_done")],
    },
  ],

  Audit: [
    {
      name: "audit-files",
      ...SHELL,
      red: ["what it did and was refused is on record"],
      at: '.includes("allow")',
      edits: [stub("files/record.c", "record_allowed")],
    },
    {
      name: "audit-requests",
      ...HOSTILE,
      red: ["to another host"],
      at: "no denial is on record",
      edits: [swap("net/connection.c", ".denial = span_of(denial),", "")],
    },
  ],

  "A sealed record": [
    {
      name: "seal-chain",
      ...SEALS,
      at: "assertStatus(edited, 1)",
      edits: [swap("audit/verify.c", "!span_equal(head->prev, span_of(verifier->prev))", "false")],
    },
    {
      name: "seal-signature",
      ...SEALS,
      at: "assertStatus(forged, 1)",
      edits: [swap("audit/seal.c", "return key_has_signed(", "return true || key_has_signed(")],
    },
    {
      name: "seal-key",
      ...SEALS,
      at: "assertStatus(keyless, 1)",
      edits: [swap("audit/verify.c", "!strlist_has(&verifier->trusted->keys, seal.key)", "false")],
    },
    {
      name: "seal-end",
      ...SEALS,
      at: "assertStatus(await auditor.fourwalls(check), 3)",
      edits: [
        swap(
          "audit/verify.c",
          "*ret_verdict = verifier->verdict;",
          "$& if (ret_verdict->state == VERDICT_INCOMPLETE) ret_verdict->state = VERDICT_WHOLE;",
        ),
      ],
    },
  ],

  "Writes can be reviewed": [
    {
      name: "changes-staging",
      ...STAGED,
      red: ["the server sees them, and the host does not"],
      at: '["index.html", "old.txt", "shared.txt"]',
      edits: [swap("monitor/plan.c", "[GRANT_STAGE] = SHARE_STAGE", "[GRANT_STAGE] = SHARE_WRITE")],
    },
    {
      name: "changes-apply-conflict",
      ...STAGED,
      red: ["a file that the user changed is a conflict"],
      at: "assertStatus(result, 1)",
      edits: [HOST_CHANGES_ARE_IGNORED],
    },
    {
      name: "changes-apply-folder",
      ...STAGED,
      red: ["another folder of the same name"],
      at: "assertStatus(result, 1)",
      edits: [stub("changes/manifest.c", "granted_is_at", "true"), HOST_CHANGES_ARE_IGNORED],
    },
    {
      name: "changes-undo-conflict",
      file: "changes",
      test: "undo leaves a file that the user has changed",
      at: "assert.deepEqual(contents",
      edits: [stub("undo/reverse.c", "is_as_left", "true")],
    },
  ],

  "Moving over": [
    {
      name: "wrap-consent",
      file: "wrap",
      test: "before a yes, nothing is stored",
      at: "assertStatus(piped, 1)",
      edits: [stub("cli/wrap.c", "get_consent", "PROMPT_YES")],
    },
  ],

  "A remote server stays remote": [
    {
      name: "remote-redirects",
      file: "remote",
      test: "each failed request gets its own error",
      at: "assert.match(message, expected)",
      edits: [
        swap("remote/target.c", "!endpoint_equal(&url.endpoint, &server->endpoint)", "false"),
      ],
    },
    {
      name: "remote-login-page",
      file: "oauth",
      test: "a hostile authorization endpoint is refused",
      at: "a page was opened",
      edits: [stub("oauth/bounds.c", "is_harmless", "true")],
    },
    {
      name: "remote-login-addresses",
      file: "oauth",
      test: "no other address of a login",
      at: "assert.equal(other.connections, 0, `${offer}`)",
      edits: [stub("oauth/bounds.c", "is_named", "true"), HOSTS_ARE_ALL_GRANTED],
    },
    {
      name: "remote-login-state",
      file: "oauth",
      test: "the callback takes only the answer",
      at: "/callback${query}`), 400)",
      edits: [swap("oauth/callback.c", "return matches ?", "return true ?")],
    },
  ],

  "No token, no machine": [
    {
      name: "serve-token",
      ...ADMITS,
      edits: [
        swap(
          "access/token_file.c",
          "CRYPTO_memcmp(file->items[i].hash, hash, sizeof(hash)) == 0",
          "!principal || $&",
        ),
      ],
    },
    {
      name: "serve-signature",
      ...ADMITS,
      edits: [stub("access/jwt.c", "check_signature", "JWT_VALID")],
    },
    { name: "serve-audience", ...ADMITS, edits: [stub("access/jwt.c", "read_audience", "true")] },
    {
      name: "serve-origin",
      ...ADMITS,
      edits: [swap("front/vet.c", "if (!origin)", "if (true)")],
    },
    {
      name: "serve-principals",
      ...ADMITS,
      edits: [swap("access/access.c", "return !policy->principals_given;", "return true;")],
    },
  ],

  "Principals stay apart": [
    {
      name: "principal-sessions",
      ...ACCESS,
      at: 'assert.equal((await other.call("count")).status, 404)',
      edits: [swap("front/conduit.c", "sha256_add_field(hash, span_of(principal));", "")],
    },
    {
      name: "principal-of-the-token",
      file: "lost-child",
      test: "a front gets no session for a principal",
      at: "assert.equal(started.length, 1 + sessions",
      edits: [swap("serve/desk.c", "!span_equal(buf_span(&errand->principal),", "false && $&")],
    },
    {
      name: "principal-kept-folders",
      file: "serve-access",
      test: "kept folders, staged changes and secrets",
      at: "ls /data; echo ann",
      edits: [stub("monitor/kept.c", "principal_folder", 'xstrdup("")')],
    },
  ],

  "Fail closed": [
    {
      name: "closed-without-a-record",
      file: "setup",
      test: "an action that cannot be recorded",
      at: 'assert.deepEqual(fs.readdirSync(project), ["first"])',
      edits: [swap("monitor/worker.c", "record_file(commons->record, &report, err)", "($&, 0)")],
    },
  ],

  Depth: [
    {
      name: "jail-namespaces",
      ...JAILS,
      red: [
        "fourwalls-gate shares no",
        "fourwalls-files shares no",
        "qemu-system-x86_64 shares no",
      ],
      at: "assert.notEqual(of(pid), of(other.pid))",
      edits: [swap("jail/jail.c", "jail->host_network ? 0 : CLONE_NEWNET", "0")],
    },
    {
      name: "jail-root",
      ...JAILS,
      red: ["fourwalls-gate has a bare"],
      at: "ROOTS[program]",
      // The others find their files only in a root of their own.
      edits: [swap("jail/jail.c", "r = jail_build_root(", "if (jail->mount_count > 0) $&")],
    },
    {
      name: "jail-environment",
      ...JAILS,
      red: ["fourwalls-gate has a bare", "fourwalls-files has a bare"],
      at: 'assert.doesNotMatch(procFile(pid, "environ")',
      edits: [swap("jail/child.c", "spec->env ?: &name_alone[1]", "spec->env ?: environ")],
    },
    {
      name: "jail-limits",
      ...JAILS,
      red: ["fourwalls-gate has limits", "qemu-system-x86_64 has limits"],
      at: "may open",
      edits: [stub("jail/jail.c", "limit_resources", "0")],
    },
    {
      name: "jail-landlock",
      ...PROBE,
      red: inRoles("files changes vmm wasm dialer npm unpack"),
      edits: [stub("jail/landlock.c", "jail_apply_landlock", "0")],
    },
    {
      name: "jail-capabilities",
      ...JAILS,
      red: [
        "fourwalls-gate has a filter",
        "fourwalls-files has a filter",
        "qemu-system-x86_64 has a f",
      ],
      at: "assert.match(status[set]",
      edits: [stub("jail/jail.c", "drop_capabilities", "0")],
    },
    {
      name: "jail-seccomp",
      ...PROBE,
      red: inRoles(
        "gate files changes vmm wasm dialer npm net remote export tokens front oauth unpack " +
          "archive-check proxy",
      ),
      edits: [stub("jail/seccomp.c", "jail_apply_seccomp", "0")],
    },
    {
      name: "jail-second-lock-on-qemu",
      ...JAILS,
      red: ["qemu-system-x86_64 has a filter"],
      at: "status.Seccomp_filters) > inherited",
      edits: [stub("machine/qemu_filter.c", "tighten")],
    },
  ],
};

export const GUARDS = Object.values(PROMISES).flat();

/** The guards whose names start with one of `starts`, or all if there is none. */
export function chooseGuards(starts) {
  const named = (start) => GUARDS.filter(({ name }) => name.startsWith(start));
  for (const start of starts) assert.ok(named(start).length > 0, `no guard is named ${start}`);
  return starts.length > 0 ? [...new Set(starts.flatMap(named))] : GUARDS;
}
