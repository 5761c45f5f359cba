gate_sources = files(
  'caller.c',
  'confine.c',
  'gate.c',
  'guest.c',
  'lines.c',
  'message.c',
  'peer.c',
  'pending.c',
  'relay.c',
  'render.c',
  'skim.c',
)
gate_programs = {'fourwalls-gate': files('main.c')}
