policy_sources = files()
