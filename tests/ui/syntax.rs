macrodyn_macros::model! {
    struct Unfinished;

    state s
    param p = 1;
    param p = 2;
    d s = 2 p;
}

fn main() {}
