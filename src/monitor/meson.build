monitor_sources = files(
  'agent_link.c',
  'console.c',
  'fleet.c',
  'host_events.c',
  'ladder.c',
  'lifeline.c',
  'plan.c',
  'sandbox.c',
  'session.c',
  'supervisor.c',
  'timing.c',
  'worker.c',
)
