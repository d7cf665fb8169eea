"""Agent CLIs, such as Claude Code and Codex, used as links.

`base.Cli` says what harness must know about a CLI, and each supported CLI has a module that fills it in.
`runner` runs one in the sandbox, and `adapter` presents that to routing as a link.
"""
