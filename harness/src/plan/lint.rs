//! Finds the mistakes that planning would hide behind an earlier one, since it stops when it cannot go on.

use super::actions;
use super::combination::{AxisValue, Combination};
use super::variables::{cell_source, variables};
use crate::agent::Via;
use crate::command::Os;
use crate::scenario::{PlatformPath, Scenario};
use crate::template::{Template, Variables};
use crate::yaml::{Decode, Errors, Node};

/// Looks at each axis's values, and at each key and step with the first of those values.
pub(crate) fn lint(scenario: &Scenario, errors: &mut Errors) {
    let (file, mut sample) = (&scenario.file, Combination::default());
    let matrix = file.matrix.clone().unwrap_or_default();
    let of_axes = matrix.axes.iter().flat_map(|(axis, values)| values.iter().map(move |value| (axis, value)));
    let included = matrix.include.iter().flat_map(Node::entries).flatten().map(|(axis, value)| (&axis.value, value));
    for (axis, node) in of_axes.chain(included).filter(|(axis, _)| !["from", "to"].contains(&axis.as_str())) {
        if let Some(value) = errors.note(AxisValue::new(axis, node)) {
            sample.0.entry(axis.clone()).or_insert(value);
        }
        if axis == "platform" {
            errors.note(node.decode().and_then(|path: PlatformPath| scenario.platforms.find(&path.first)));
        }
        if let ("via", Some(_), Ok(via)) = (axis.as_str(), node.scalar(), node.decode::<Via>()) {
            let mut systems = [Os::Windows, Os::MacOs].into_iter().filter_map(|os| scenario.agent.on(os));
            if !systems.any(|agent| agent.check_via(&via).is_ok()) {
                errors.note(scenario.agent.check_via(&via));
            }
        }
    }
    let labels = sample.labels();
    // Without a value for each axis that is read, a sound key would seem to have a mistake.
    if scenario.axes_read.iter().any(|axis| {
        !labels.contains_key(axis)
            && (file.matrix.is_none() || matrix.axes.contains_key(axis) || matrix.axes.contains_key("from"))
    }) {
        return;
    }
    let variables = &variables(scenario, &labels);
    look(&file.nodes, variables, errors);
    look(&file.checks, variables, errors);
    look(&file.serve, variables, errors);
    look(&file.network, variables, errors);
    look(&file.backend, variables, errors);
    look(&file.timeouts, variables, errors);
    errors.note(
        cell_source(scenario, sample.0.get("packages").map(|value| &value.node), variables)
            .map(drop)
            .or_else(|error| if file.packages.is_some() { Err(error) } else { Ok(()) }),
    );
    let of_trials = scenario.trials.all().flat_map(|trial| [&trial.before, &trial.during, &trial.after]);
    for step in [&file.setup, &file.steps, &file.verify]
        .into_iter()
        .chain(of_trials)
        .flatten()
        .flat_map(|steps| steps.0.items())
    {
        errors.note(variables.fill(step).and_then(|step| actions::plain_action(&step.decode()?, &scenario.agent)));
    }
}

fn look<T: Decode>(key: &Option<Template<T>>, variables: &Variables, errors: &mut Errors) {
    errors.note(key.as_ref().map(|template| template.fill(variables)).transpose());
}
