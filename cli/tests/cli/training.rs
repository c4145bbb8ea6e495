//! `train` and `predict`, and the files of data that they read.

use crate::{Folder, column};

const IRIS: &str = include_str!("../../../examples/data/iris.csv");
const QUICK: &str = "--method gd --steps 300 --points 3";

fn map_lines(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| change(number, line) + "\n").collect()
}

fn without_header() -> &'static str {
    IRIS.split_once('\n').unwrap().1
}

#[test]
fn files_as_people_save_them_give_the_same_curve() {
    let european = IRIS.replace(',', ";").replace('.', ",");
    let quoted = map_lines(IRIS, |_, line| format!("\"{}\"", line.replace(',', "\",\"").replace('.', ",")));
    let variants = [
        european.clone(),
        european.split_once('\n').unwrap().1.to_owned(),
        european.replace(';', "\t"),
        quoted,
        without_header().to_owned(),
        format!("\u{feff}{}", IRIS.replace('\n', "\r\n")),
        format!("sep=;\nIris, 1936;;;;\nRows;150\n\n{european}"),
        format!("Fisher's irises, 150 of them\n\n{}", without_header()),
        format!("# in cm\n# {IRIS}"),
        IRIS.replace('\n', "\n\n,,,,\n"),
        IRIS.replace('\n', ",\n").replace(',', " , "),
        map_lines(IRIS, |number, line| format!("{},{line}", if number == 0 { "constant" } else { "7" })),
        map_lines(IRIS, |number, line| {
            format!("{},{line}", if number == 0 { String::new() } else { number.to_string() })
        }),
        IRIS.replacen(",class", ",notes,class", 1).replace(",s", ",,s").replace(",v", ",,v").replacen(",,", ",", 1),
        map_lines(IRIS, |number, line| if number == 0 { line.to_owned() } else { format!("\"{number}\",{line}") }),
        IRIS.replace("setosa", "s\u{e9}tosa").replacen('\u{e9}', "e\u{301}", 1),
        format!("0,1,2,3,4\n{}", without_header()),
        IRIS.replace("setosa", "-1").replace("versicolor", "2.0").replace("virginica", "10"),
    ];
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    let clean = folder.succeed(&format!("train iris.csv {QUICK}"));
    assert!(clean.starts_with("step,train_error,test_error,train_accuracy,test_accuracy\n0,"), "{clean}");
    for variant in variants {
        folder.write("variant.csv", &variant);
        assert_eq!(folder.succeed(&format!("train variant.csv {QUICK}")), clean, "{variant:.200}");
    }
    folder.write(
        "first.csv",
        map_lines(IRIS, |_, line| line.rsplit_once(',').map(|own| format!("{},{}", own.1, own.0)).unwrap()),
    );
    for target in ["class", "1"] {
        assert_eq!(folder.succeed(&format!("train first.csv {QUICK} --target {target}")), clean);
    }
    folder.write("marked.csv", folder.read("first.csv").replace("setosa", "#1"));
    assert_eq!(folder.succeed(&format!("train marked.csv {QUICK} --target 1")), clean);
    folder.fail("train first.csv", 2, "line 2, column `class`: `setosa` is not a number; make the column the target");
}

#[test]
fn a_bad_value_is_told_with_its_place() {
    let folder = Folder::with(&[]);
    let faults = [
        (IRIS, 7, "5,,1.4,0.2,setosa", "line 8, column `sepal_width`: the value is missing"),
        (IRIS, 7, "5,3,1.4,0.2", "line 8, column `class`: the value is missing"),
        (IRIS, 7, "5,3,1.4,0.2,?", "line 8, column `class`: the value is missing"),
        (IRIS, 1, "5,3,NaN,0.2,setosa", "line 2, column `petal_length`: the value is NaN"),
        (IRIS, 1, "NA,NA,NA,0.2,setosa", "line 2, column `sepal_length`: `NA` is not a number"),
        (IRIS, 2, "cm,cm,cm,cm,", "line 3, column `sepal_length`: `cm` is not a number"),
        (IRIS, 9, "#N/A,3,1.4,0.2,setosa", "line 10, column `sepal_length`"),
        (IRIS, 9, "5,1,3,5,1.4,0.2,setosa", "line 10 has more cells"),
        (IRIS, 150, "Total", "line 151, column `sepal_length`"),
        (without_header(), 0, "5.1,x,1.4,0.2,setosa", "line 1, column `2`: `x` is not a number"),
        (without_header(), 0, "?,?,?,?,setosa", "line 1, column `1`"),
        (without_header(), 0, "5.1,3.5", "line 1, column `3`: the value is missing"),
        (without_header(), 0, ",,1.4", "line 1, column `1`: the value is missing"),
        (IRIS, 0, "a,b,c,class", "line 2 has more cells"),
        (without_header(), 0, "400,410,420,430,class", "--header yes"),
    ];
    for (text, place, line, message) in faults {
        folder.write("bad.csv", map_lines(text, |number, own| if number == place { line } else { own }.to_owned()));
        folder.fail("train bad.csv", 2, message);
    }
    folder.succeed(&format!("train bad.csv --header yes {QUICK}"));
    folder.fail(&format!("train bad.csv --header no {QUICK}"), 0, "may be misspelt, and cannot be tested: `class`");
    for (text, message) in [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("x,y\n1,2\n2,2\n", "nothing to learn"),
        ("x,y\n1,2\n2,3\n3,4o\n", "`4o`"),
    ] {
        folder.write("bad.csv", text);
        folder.fail("train bad.csv", 2, message);
    }
}

#[test]
fn a_training_that_diverges_says_so_and_keeps_its_rows() {
    let folder = Folder::with(&[("iris.csv", IRIS), ("old.json", "kept")]);
    let outcome =
        folder.fail("train iris.csv k=5 --points 3001 --final old.json -o curve.csv -o curve.svg", 1, "diverged");
    let errors = column(&outcome.stdout, "train_error");
    assert!(
        errors.len() > 3 && errors.iter().all(|error| error.is_finite()) && errors[errors.len() - 1] > 100.0,
        "{errors:?}"
    );
    assert_eq!((folder.read("curve.csv"), folder.read("old.json")), (outcome.stdout, "kept".to_owned()));
    folder.succeed("plot curve.csv --y test_error");
    folder.fail("train iris.csv -o iris.csv", 2, "would be lost");
    folder.fail("train iris.csv eta=0,1", 2, "decimals take a point");
}

#[test]
fn saved_weights_predict_and_go_on() {
    let folder = Folder::with(&[("iris.csv", &IRIS.replace("setosa", "=A1")), ("rate.csv", "alpha,eta\n0,0\n")]);
    let curve = folder.succeed("train iris.csv --held-out 0 --steps 400 --points 2 --final weights.json");
    let predicted = folder.succeed("predict weights.json iris.csv");
    assert!(
        predicted.starts_with("prediction,output_=A1,output_versicolor,output_virginica,line\n'=A1,"),
        "{predicted:.100}"
    );
    let classes = ["=A1", "versicolor", "virginica"].map(|label| column(&predicted, &format!("output_{label}")));
    let squares = classes.iter().enumerate().flat_map(|(class, outputs)| {
        outputs.iter().enumerate().map(move |(row, output)| (output - f64::from(row / 50 == class)).powi(2))
    });
    assert!((squares.sum::<f64>() / 300.0 / column(&curve, "train_error")[1] - 1.0).abs() < 1e-12);

    let reversed = map_lines(IRIS, |_, line| line.rsplit(',').skip(1).collect::<Vec<_>>().join(";"));
    for same in [
        reversed,
        without_header().to_owned(),
        map_lines(without_header(), |_, line| line.rsplit_once(',').unwrap().0.to_owned()),
    ] {
        folder.write("new.csv", same);
        assert_eq!(column(&folder.succeed("predict weights.json new.csv"), "output_=A1"), classes[0]);
    }
    folder.write("new.csv", "5.1,3.5,1.4\n");
    folder.fail("predict weights.json new.csv", 2, "3 columns");
    folder.write("torn.json", folder.read("weights.json").replacen("\"hidden\": [", "\"hidden\": [[1],", 1));
    folder.fail("predict torn.json iris.csv", 2, "do not fit");

    let more = folder
        .succeed("train iris.csv eta=@rate.csv --method gd --init weights.json --held-out 0 --steps 5 --points 2");
    assert_eq!(
        (column(&more, "step"), column(&more, "train_error")[1]),
        (vec![400.0, 405.0], column(&curve, "train_error")[1])
    );
}

#[test]
fn a_training_in_stages_is_the_unbroken_one() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    let methods =
        ["", "--scaling 4.9 --batch 5", "--fisher single", "--method gd eta=1/(2+alpha)", "--method ngd --batch 3"];
    for method in methods {
        let train = |options: &str| {
            folder.succeed(&format!("train iris.csv --seed 3 --hidden 3 --points 1 {method} {options}"))
        };
        let whole = train("--steps 100 --final whole.json");
        train("--steps 37 --final stage.json");
        train("--steps 1 --init stage.json --final stage.json");
        assert_eq!(train("--steps 62 --init stage.json --final stage.json"), whole, "{method}");
        assert_eq!(folder.read("stage.json"), folder.read("whole.json"), "{method}");
        assert_eq!(folder.read("whole.json").contains("momentum"), !method.contains("--method"));
    }
    folder.write("torn.json", folder.read("whole.json").replacen('{', "{\"momentum\": [1],", 1));
    folder.fail("train iris.csv --init torn.json", 2, "do not fit");
}

#[test]
fn an_ignored_column_is_never_taken_for_an_input() {
    let numbered = map_lines(without_header(), |number, line| format!("{},{line}", number * 7));
    let unlabelled = map_lines(&numbered, |_, line| line.rsplit_once(',').unwrap().0.to_owned());
    let folder = Folder::with(&[("all.csv", &numbered), ("new.csv", &unlabelled)]);
    folder.succeed(&format!("train all.csv --ignore 1 --held-out 0 --final weights.json {QUICK}"));
    assert_eq!(
        folder.succeed("predict weights.json new.csv --ignore 1"),
        folder.succeed("predict weights.json all.csv")
    );
    folder.fail("predict weights.json new.csv", 2, "it has 5 columns");
    folder.fail(&format!("train all.csv --ignore 1 --init weights.json {QUICK}"), 0, "now held out");
}
