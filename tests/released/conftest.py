collect_ignore_glob = ["features-*"]  # Agents wrote test files into the stored workspaces.
