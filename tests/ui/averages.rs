macrodyn_macros::model! {
    struct Open(K = 2);

    use gd;
    output fourth = avg(error^4);
    override d Q[i,k] = eta * avg(delta[i] * x[k]);
}

macrodyn_macros::model! {
    struct Mismatched(K = 2);

    use ngd;
    activation g = relu;
}

fn main() {}
