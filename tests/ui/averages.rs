macrodyn_macros::model! {
    struct Open(K = 2);

    use gd;
    output long = avg(tanh(dot(xi, xi)));
    override d Q[i,k] = eta * avg(delta[i] * x[k]);
}

macrodyn_macros::model! {
    struct Mismatched(K = 2);

    use mm_ngd_limit;
    activation g = relu;
}

fn main() {}
