//! What a model declares, for a person to read.

use itertools::Itertools;

use crate::{
    language::tree::{Head, Model},
    lower::System,
};

/// The sizes, parameters, activations, states, constants and outputs, a line each.
pub fn summary(system: &System) -> String {
    let model = system.model;
    let written = |span| model.text(span).split_whitespace().join(" ");
    let tensors = |constant: bool| {
        let own = model.tensors.iter().filter(|tensor| tensor.constant == constant);
        own.map(|tensor| with_shape(model, &tensor.head, tensor.symmetric)).join(", ")
    };
    let activations = model.activations.iter().map(|own| format!("{} = {}", own.head.name, written(own.value.span)));
    let lines = [
        ("sizes", model.sizes.iter().map(|size| format!("{} = {}", size.head.name, size.value)).join(", ")),
        (
            "parameters",
            model.parameters.iter().map(|own| format!("{} = {}", own.head.name, written(own.value.span))).join(", "),
        ),
        ("activations", activations.format(", ").to_string()),
        ("states", tensors(false)),
        ("constants", tensors(true)),
        ("outputs", system.outputs.iter().map(|(head, _)| with_shape(model, head, false)).join(", ")),
    ];
    lines.iter().filter(|line| !line.1.is_empty()).map(|(title, items)| format!("{title:<12} {items}\n")).join("")
}

fn with_shape(model: &Model, head: &Head, symmetric: bool) -> String {
    let note = if symmetric { ", symmetric" } else { "" };
    if head.indices.is_empty() {
        head.name.clone()
    } else {
        format!("{} ({}{note})", model.show(head), model.shape(head).iter().join("×"))
    }
}
