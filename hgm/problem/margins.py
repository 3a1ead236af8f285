"""Row and column sums."""

Margin = tuple[int, ...]


def shifted(sums: Margin, index: int, change: int) -> Margin:
    return (*sums[:index], sums[index] + change, *sums[index + 1 :])
