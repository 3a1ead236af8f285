"""The door for users' input: tables, margins and odds, validated once and matched by label."""
