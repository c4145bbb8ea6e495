macrodyn_macros::model! {
    struct Misspelt(K = 2);

    use committee;
    d Q[i,k] = ett * avg(delta[i] * delta[k]);
    d R[i,n] = eta * avg(delta[j] * y[n]) + Q[i,n];
    let error = 0;
}

fn main() {
    let _ = Misspelt::default();
}
