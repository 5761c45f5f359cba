monitor_sources = files(
  'console.c',
  'host_events.c',
  'lifeline.c',
  'plan.c',
  'sandbox.c',
  'session.c',
  'supervisor.c',
  'worker.c',
)
