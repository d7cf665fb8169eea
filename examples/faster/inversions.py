def count_inversions(numbers: list[int]) -> int:
    """How many pairs have the larger number first."""
    count = 0
    for i in range(len(numbers)):
        for j in range(len(numbers)):
            if i < j and numbers[i] > numbers[j]:
                count += 1
    return count
