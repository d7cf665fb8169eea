"""What a role is told and what it must answer.

A contract is a role's standing instructions and policy. A brief is the material for one call. An envelope is
the JSON object that the role answers with.
"""
