//! What the compiler decides beyond a spelling: that a right side is symmetric, and that growing terms cancel.

use macrodyn::runtime::{ModelBuilder, Notation};

/// `e5` is 120 times the sum of all products of five different components, so it is zero below K = 5.
pub const VECTOR: &str = "size K = 2; index a, b, c, e, f: K; state v[a]; init v[a] = 1; d v[a] = -v[a];
    let p1 = sum(a, v[a]); let p2 = sum(a, v[a]^2); let p3 = sum(a, v[a]^3); let p4 = sum(a, v[a]^4);
    let e5 = p1^5 - 10 * p1^3 * p2 + 15 * p1 * p2^2 + 20 * p1^2 * p3 - 20 * p2 * p3 - 30 * p1 * p4 + 24 * sum(a, v[a]^5);";

fn symmetric(sites: usize, right: &str) -> Result<(), String> {
    let model = ModelBuilder::parse(&format!("{VECTOR} state S[a,b] symmetric; d S[a,b] = {right};"));
    let model = model.set(format!("K={sites}")).checked().unwrap();
    macrodyn_core::lower(&model).map(drop).map_err(|errors| errors.to_string())
}

#[test]
fn any_asymmetry_is_found() {
    for (sites, right) in [
        (2, "v[a] * v[b] + 1e-40 * v[a]"),
        (2, "sin(v[a] - v[b])^2 * (1 + 1e-18 * v[a])"),
        (2, "abs(v[a]) - v[a]"),
        (2, "sqrt(v[a]^2) - v[a]"),
        (2, "asin(sin(v[a])) * v[b]"),
        (2, "if(v[a] > 1000 and v[a] < 1001, 1, 0)"),
        (2, "if(v[a]^2 + v[b]^2 > 1e30, v[a], 0)"),
        (1, "v[a]"),
        (5, "if(K >= 5, v[a], 0)"),
        (5, "e5 * v[a]"),
        (300, "e5 * v[a]"),
        (300, "if(K >= 50, v[a], 0)"),
        (300, "if(pos(a) > 20, v[a], 0)"),
    ] {
        let error = symmetric(sites, right).expect_err(right);
        assert!(error.contains("is symmetric, but this right side is not"), "{right}: {error}");
    }
}

#[test]
fn symmetries_that_no_spelling_shows_are_accepted() {
    for (sites, right) in [
        (2, "if(K >= 5, v[a], 0)"),
        (4, "e5 * v[a]"),
        (5000, "0.5^abs(pos(a) - pos(b))"),
        (3, "(v[a] + 1)^2 * v[b] - v[a]^2 * v[b] + v[a]"),
        (3, "max(v[a], v[b])"),
        (3, "if(v[a] < v[b], v[a], v[b])"),
        (3, "if(pos(a) < pos(b), v[a] * v[b]^2, v[b] * v[a]^2)"),
        (3, "exp(v[a])^2 * exp(2 * v[b])"),
        (3, "(sin(v[a])^2 + cos(v[a])^2) * v[a] * v[b]"),
        (3, "sqrt(v[a]) * sqrt(v[a] * v[b]^2) * max(alpha, 1e200)"),
        (3, "ln(v[a] * v[b]^2) + ln(v[a])"),
        (3, "abs(v[a])^2 * v[b]^2"),
        (3, "abs(v[a]^2) * v[b]^2"),
        (3, "if(v[a] < v[b], 1, 0) * if(v[b] < v[a], 1, 0) * v[a]"),
    ] {
        assert_eq!(symmetric(sites, right), Ok(()), "{right}");
    }
}

#[test]
fn what_cannot_be_decided_is_refused_as_that() {
    for (sites, right, cause) in [
        (2, "if(sin(v[a]) > 2, v[a], 0)", "went the same way"),
        (2, "(sin(v[a]) + 1)^2 - sin(v[a])^2 - 2 * sin(v[a]) + 1e-60 * exp(v[a])", "too small to evaluate"),
        (100_000, "if(pos(a) > 90000, v[a], 0)", "takes too long"),
    ] {
        let error = symmetric(sites, right).expect_err(right);
        assert!(error.contains("cannot be decided") && error.contains(cause), "{right}: {error}");
    }
}

#[test]
fn a_term_that_grows_must_cancel_exactly() {
    let rule = |term: &str| ModelBuilder::parse(&format!("use committee; update J[i] += xi / N + ({term}) * J[i];"));
    for term in ["(1 + eta)^2 - 1 - eta * (2 + eta)", "exp(2 * eta) - exp(eta)^2", "abs(Q[i,i]) - Q[i,i]"] {
        rule(term).derive(Notation::Eq).unwrap_or_else(|error| panic!("{error}"));
    }
    for term in ["(1 + eta)^2 - 1 - eta * (2 + eta + 1e-30)", "abs(eta) - eta", "max(Q[i,i], 50) - 50"] {
        assert!(rule(term).compile().unwrap_err().to_string().contains("grows with N"), "{term}");
    }
    // A run has its own sizes, and a printed model may be given any.
    for term in ["if(K >= 5, 1, 0)", "kron(i, 7)", "(K - 2) * (K - 3)", "K - M"] {
        rule(term).compile().unwrap_or_else(|error| panic!("{error}"));
        for error in [rule(term).set("K=7").set("M=2").compile().err(), rule(term).derive(Notation::Eq).err()] {
            assert!(error.expect(term).to_string().contains("grows with N"), "{term}");
        }
    }
}
