gate_sources = files(
  'caller.c',
  'confine.c',
  'gate.c',
  'greeter.c',
  'guest.c',
  'lines.c',
  'machines.c',
  'message.c',
  'opening.c',
  'peer.c',
  'pending.c',
  'relay.c',
  'render.c',
  'servers.c',
  'skim.c',
  'transcript.c',
)
gate_programs = {'fourwalls-gate': files('main.c')}
