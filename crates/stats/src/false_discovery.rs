//! Corrects p-values for the number of tests that were made.

/// Adjusts p-values after Benjamini and Hochberg (1995), and returns them in the same order.
///
/// If every test whose adjusted value is at most `q` is called significant, the expected share of
/// false discoveries among those is at most `q`. Of `n` p-values, the one of rank `k` becomes
/// `p * n / k`, or the adjusted value of a larger p-value if that is less.
pub fn benjamini_hochberg(p_values: &[f64]) -> Vec<f64> {
    let mut ascending: Vec<_> = (0..p_values.len()).collect();
    ascending.sort_by(|one, other| p_values[*one].total_cmp(&p_values[*other]));

    let mut adjusted = p_values.to_vec();
    let mut smallest = 1.0_f64;
    for (position, test) in ascending.into_iter().enumerate().rev() {
        let rank = position + 1;
        smallest = smallest.min(p_values[test] * p_values.len() as f64 / rank as f64);
        adjusted[test] = smallest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_p_value_can_carry_a_smaller_one() {
        // Alone, 0.03 would become 0.06. It takes the 0.047 that 0.035 becomes.
        let adjusted = benjamini_hochberg(&[0.035, 0.001, 0.9, 0.03]);
        let is_significant: Vec<_> = adjusted.iter().map(|p_value| *p_value <= 0.05).collect();
        assert_eq!(is_significant, [true, true, false, true]);
    }
}
