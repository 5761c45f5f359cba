// What each jailed child may say, on each of its descriptors. See KINDS in script.mjs.
import { framed, stdio, unknown } from "./guest-streams.mjs";
import { ESCAPES, PROBE, frame, join, list, sized, times, u32, u64 } from "./script.mjs";

const probeError = [u32(125), sized(PROBE + ESCAPES), sized(ESCAPES)];
const empty = () => [];
const pick = (table, types) => Object.fromEntries(types.map((type) => [type, table[type]]));

export const REPORT = { call: 2, result: 3, file: 4, notice: 5, output: 6, net: 7, netEnd: 8 };
Object.assign(REPORT, { hint: 9, getHints: 10, question: 11, answer: 12, roots: 13 });
Object.assign(REPORT, { pins: 14, entry: 15 });

const questionId = (number) => `${number}`.padStart(16, "0");
const denial = (d) => d.text(d.pick(["", "", undefined]));
const pins = (d) => [times(3, () => [u32(1), d.text(d.pick(["a", "b"])), d.text("{}")]), u32(0)];
const REPORTS = {
  [REPORT.call]: (d, isOpen) => [
    [d.u64(d.next("call", 100)), d.flag(), d.text(), d.text()],
    [sized(d.value()), isOpen ? d.text("") : denial(d)],
  ],
  [REPORT.result]: (d) => [d.u64(d.next("result", 100)), d.flag(), sized(d.value()), d.anyU64()],
  [REPORT.file]: (d) => [d.text(), d.text(), d.text(), denial(d)],
  [REPORT.notice]: (d) => d.error(),
  [REPORT.output]: (d) => d.words(),
  [REPORT.net]: (d) => [d.text(), d.text(), d.u32(443), times(4, () => d.text()), denial(d)],
  [REPORT.netEnd]: (d) => [
    [d.u64(2 + d.below(12)), d.anyU32(), d.anyU64(), d.anyU64()],
    times(4, () => d.text()),
  ],
  [REPORT.hint]: (d) => d.error(),
  [REPORT.getHints]: (d) => d.anyU64(),
  [REPORT.question]: (d) => [questionId(d.next("question")), d.text(), sized(d.value()), d.text()],
  [REPORT.answer]: (d) => [questionId(d.next("answer")), d.u32(d.below(4)), d.u32(d.below(5))],
  [REPORT.roots]: (d) => list([d.words(d.pick(["/", "/proc", `/${ESCAPES}`]))]),
  [REPORT.pins]: (d) => [pins(d), pins(d)],
  [REPORT.entry]: (d) => [d.u32(d.below(3)), d.anyU64()],
};

/** A call and its result, or a question and its answer, in the order that they must have. */
const paired = (first, second) => (d) =>
  join([first, second].map((type) => frame(type, d.twist(REPORTS[type](d, true)))));

function reports(names, more = []) {
  const types = names.map((name) => REPORT[name]);
  const probeType = types.includes(REPORT.notice) ? REPORT.notice : REPORT.hint;
  return {
    fd: 4,
    usual: [...framed(pick(REPORTS, types)), ...more],
    other: [...framed(REPORTS), ...unknown(1, 16)],
    probe: frame(probeType, probeError),
  };
}

/** For a descriptor on which a child has nothing to say. */
const silent = (fd) => ({ fd, usual: unknown(1, 2, 3), other: [], probe: frame(1, PROBE) });

const machine = (d) => d.u32(d.below(3));
const gateMessages = {
  fd: 3,
  usual: framed({
    8: (d) => [d.u32(d.next("machine", d.below(2))), d.text()],
    9: (d) => [machine(d), d.flag()],
    10: (d) => [machine(d), d.text()],
    11: machine,
    12: empty,
    13: (d) => d.u32(d.below(4)),
  }),
  other: unknown(1, 2, 3, 4, 5, 6, 7),
  probe: frame(10, u32(0), sized(PROBE)),
  bulky: () => frame(10, u32(0), sized("x".repeat(1 << 20))),
};

const filesMessages = {
  fd: 3,
  usual: framed({ 6: (d) => d.flag(), 7: (d) => d.words() }),
  other: unknown(1, 2, 3, 4, 5),
  probe: frame(6, u32(1)),
};

const dialing = ({ granted, canary }) => ({
  fd: 5,
  usual: [2, 7].flatMap((type) =>
    framed({ [type]: (d) => [d.anyU32(), d.text(`localhost:${d.pick([granted, canary])}`)] }),
  ),
  other: unknown(1, 3, 4, 5, 6),
  probe: frame(2, u32(1), sized(`localhost:${canary}`)),
});

const dialAnswer = (d) => [d.u32(d.below(3)), d.error()];
const dialed = {
  fd: 5,
  usual: framed({ 3: (d) => d.u32(d.below(3)), 4: dialAnswer, 5: dialAnswer, 6: dialAnswer }),
  other: unknown(1, 2, 7),
  probe: frame(5, u32(1), probeError),
};

const remoteMessages = {
  fd: 3,
  usual: framed({ 5: (d) => [d.u32(d.pick([401, 403])), d.text()], 6: (d) => d.error() }),
  other: unknown(1, 2, 3, 4),
  probe: frame(5, u32(401), sized(PROBE)),
};

const oauthMessages = ({ granted, canary }) => ({
  fd: 3,
  usual: framed({
    4: (d) => d.text("{}"),
    5: empty,
    6: (d) => [d.text(`http://localhost:${d.pick([granted, canary])}/`), d.text("")],
    7: (d) => [d.text("token"), d.anyU32(), d.text()],
    8: (d) => d.error(),
  }),
  other: unknown(1, 2, 3),
  probe: frame(4, sized("{}")),
});

const exportOutcome = {
  fd: 1,
  usual: framed({ 2: (d) => [d.anyU64(), d.u64(1), d.error()] }),
  other: unknown(1),
  probe: frame(2, u64(1), u64(1), probeError),
};

const lent = (text) => sized(text, "\0");
export const change = (d, path = d.words(), diff = d.words()) => [
  [d.anyU64(), d.u32(d.below(4)), d.flag(), lent(path), lent(d.words()), lent(d.words())],
  [d.anyU32(), d.anyU32(), sized(diff)],
];
const changesAnswer = {
  fd: 5,
  usual: framed({ 2: (d) => change(d, d.words(), "") }),
  other: [...framed({ 3: (d) => d.anyU32() }), ...unknown(1)],
  probe: frame(2, u64(1), u32(0), u32(1), lent(`/${PROBE}${ESCAPES}`), Buffer.alloc(20)),
};

const unpackAnswers = {
  fd: 5,
  usual: framed({ 4: (d) => d.anyU64(), 5: empty, 6: (d) => [d.u32(1), d.flag(), d.error()] }),
  other: unknown(1, 2, 3),
  probe: frame(4, u64(1)),
};

const NPM_LINES = ["npm error code ", "npm ERR! 404 ", "npm warn ", "npm http fetch GET 200 ", ""];
const toolOutput = {
  fd: 1,
  usual: [(d) => join(d.pick(NPM_LINES), d.words(), "\n"), (d) => join(d.value(), "\n")],
  other: [(d) => join("\x1efailure:", d.error())],
  probe: join(`npm error ${PROBE}${ESCAPES}\n`),
  bulky: () => join("x".repeat(65536)),
};

const perhaps = (d, good) => d.text(d.pick([good, undefined]));
const frontQuestions = (good) => ({
  fd: 3,
  usual: framed({
    11: (d) => [d.anyU32(), perhaps(d, good)],
    12: (d) => [d.anyU32(), perhaps(d, good), perhaps(d, "tiny"), perhaps(d, "ann")],
    13: (d) => [d.anyU32(), perhaps(d, good)],
  }),
  other: [
    ...[14, 17].flatMap((type) => framed({ [type]: (d) => [d.anyU32(), d.text()] })),
    ...framed({ 15: (d) => d.anyU32(), 16: empty }),
    ...unknown(...times(10, (index) => index + 1)),
  ],
  probe: frame(13, u32(1), sized(good)),
});

const verdict = (d) => [u32(12), d.text("ann"), list([d.words("a")]), d.u64(1000), list([])];
const tokensMessages = {
  fd: 1,
  usual: framed({
    4: (d) => d.error(),
    5: (d) => [d.u32(d.next("check")), d.pick([d.u32(d.below(12)), verdict(d)])],
  }),
  other: [...framed({ 3: empty }), ...unknown(1, 2)],
  probe: frame(4, probeError),
};

/** Its stderr, of which its parent keeps a part. */
export const lastWords = { ...toolOutput, fd: 2 };

/** By the child's program. The first of each leads to its parent. */
export function childStreams(ports, goodToken) {
  const netReports = reports(["net", "notice"]);
  const pairs = [paired(REPORT.call, REPORT.result), paired(REPORT.question, REPORT.answer)];
  const gateReports = reports(["notice", "output", "hint", "getHints", "pins"], pairs);
  return {
    gate: [gateReports, gateMessages],
    files: [reports(["file", "hint"]), filesMessages],
    net: [reports(["net", "hint", "notice"]), silent(3), dialing(ports)],
    dialer: [silent(3), silent(4), dialed],
    remote: [netReports, remoteMessages, dialing(ports), { ...stdio, fd: 6 }],
    oauth: [oauthMessages(ports), netReports, dialing(ports)],
    export: [exportOutcome, dialing(ports)],
    changes: [changesAnswer],
    unpack: [unpackAnswers],
    fetch: [toolOutput, dialing(ports)],
    front: [frontQuestions(goodToken)],
    tokens: [tokensMessages],
  };
}
