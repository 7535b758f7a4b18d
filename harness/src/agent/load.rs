//! Finds a definition by its name or path, and lays it over the one that it extends.

use serde_json::{Value, json};

use super::{Definition, Role, apply};
use crate::location::Location;
use crate::yaml::{self, Decode, EXTENDS, InputError, Kind, Located, Node, overlay};

const VARIANTS: [&str; 2] = ["windows", "macos"];

/// What a scenario says under `agent`: a built-in name, the path of a definition, or a definition itself.
#[derive(Debug, Clone)]
pub(crate) struct Reference(pub(crate) Node);

impl Decode for Reference {
    fn decode(node: &Node) -> Result<Self, InputError> {
        if node.is_map() { Ok(Self(node.clone())) } else { node.decode::<String>().map(|_| Self(node.clone())) }
    }

    fn schema() -> Value {
        json!({"anyOf": [String::schema(), file_schema()]})
    }
}

pub(crate) fn load(Reference(written): &Reference) -> Result<Definition, InputError> {
    let own = if written.is_map() { written.clone() } else { read(&written.decode()?)? };
    let whole = with_defaults(&yaml::extended(&own, "definitions", &read, &[])?)?;
    let is_variant = |key: &Located<String>| VARIANTS.contains(&key.as_str());
    let with = |entries: Vec<_>| Node { kind: Kind::Map(entries.into()), place: whole.place.clone() };
    let (variants, mut entries): (Vec<_>, Vec<_>) =
        whole.entries()?.iter().cloned().partition(|(key, _)| is_variant(key));
    let linux = with(entries.clone());
    for (key, differences) in variants {
        entries.push((key, overlay(&linux, &differences)?));
    }
    checked(&with(entries))
}

/// Lays a definition over the values of the keys that it may leave out.
fn with_defaults(own: &Node) -> Result<Node, InputError> {
    const CRASHES: &str =
        r"Traceback \(most recent call last\)|^panic: |panicked at |Segmentation fault|Fatal Python error";
    let value =
        |node: &Node, key: &str| Some(node.entries().ok()?.iter().find(|(name, _)| name.value == key)?.1.clone());
    let packages = value(own, "agent").and_then(|role| value(&role, "packages"));
    let mut defaults = json!({"timeouts": {"upgrade": "5m", "answer": "1m", "settle": "3s", "rest": "2s", "soak": "2m"}, "agent": {"node": "node"}});
    let first = packages.as_ref().and_then(|names| names.items().first()?.scalar());
    defaults["name"] = first.unwrap_or("agent").into();
    if value(own, "controller").is_some() {
        defaults["controller"] = json!({"node": "controller"});
    }
    if let Some(package) = value(own, "package") {
        let name: String = package.decode()?;
        if !is_package_name(&name) {
            let mistake = package.place.error(format!("`{name}` is not the name of a package"));
            return Err(mistake.help("write the name alone; for files, add `packages: {dir: FOLDER}` to the scenario"));
        }
        if let Some(packages) = packages {
            return Err(packages
                .place
                .error("`package` already names the agent's packages")
                .help("keep one of the two"));
        }
        (defaults["name"], defaults["crashes"], defaults["agent"]["packages"]) =
            (json!(name), CRASHES.into(), json!([name]));
    }
    overlay(&Node::from_json(&defaults, &own.place), own)
}

pub(crate) fn is_package_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
        && !(text.ends_with(".deb") || text.ends_with(".rpm"))
}

pub(super) fn checked(node: &Node) -> Result<Definition, InputError> {
    let definition: Located<Definition> = node.decode()?;
    if definition.controller.is_some() != definition.channel.is_some() {
        return Err(definition.place.error("a definition has both `controller` and `channel`, or neither"));
    }
    if definition.agent.shared || definition.agent.own_versions || !definition.agent.ports.is_empty() {
        return Err(definition.place.error("`shared`, `own_versions` and `ports` are for the controller"));
    }
    if definition
        .controller
        .iter()
        .chain([&definition.agent])
        .any(|role| role.renew.is_some() && role.service.is_empty())
    {
        return Err(definition.place.error("`renew` needs `service`, which is stopped for a snapshot"));
    }
    check_installs(&definition)?;
    for file in &definition.files {
        file.read_script().map_err(|cause| InputError::new(format!("cannot use {file}: {cause}")))?;
    }
    let definition = definition.value;
    definition.controller.iter().chain([&definition.agent]).try_for_each(Role::validate)?;
    definition.apply.iter().try_for_each(apply::validate)?;
    for via in &definition.via {
        definition.check_via(via)?;
    }
    if let Some(name) = &definition.os_via {
        definition.check_via(&super::Via::named(name.clone()))?;
    }
    definition.loader.iter().try_for_each(super::Loader::validate)?;
    Ok(definition)
}

fn check_installs(definition: &Located<Definition>) -> Result<(), InputError> {
    let refuse = |message: &str, help: &str| Err(definition.place.error(message).help(help));
    for role in definition.controller.iter().chain([&definition.agent]) {
        if role.packages.is_empty() != role.installs_itself() {
            let help = "name its packages, or for an agent that installs itself, give the script that does so";
            return refuse("a role has either `packages` or `install`", help);
        }
        if role.installs_itself() != definition.agent.installs_itself() {
            return refuse("only one of the two roles has `install`", "they come from one source, so give it to both");
        }
        if role.installs_itself() && role.service.is_empty() {
            return refuse("without packages, nothing says which service is the agent's", "add `service`");
        }
    }
    if definition.agent.installs_itself() && definition.agent.version.is_none() && definition.channel.is_none() {
        return refuse("nothing could tell whether this agent was updated", "add `agent.version`");
    }
    Ok(())
}

/// One that extends another may leave out any key, or empty it, and so may one that is read from a package.
pub(crate) fn file_schema() -> Value {
    let (mut partial, mut whole) = (Definition::schema(), Definition::schema());
    loosen(&mut partial);
    partial["properties"][EXTENDS] =
        json!({"type": "string", "description": "A built-in agent to start from, or the path of a definition."});
    whole["required"] = json!(["agent"]);
    for key in ["timeouts", "agent", "controller"] {
        whole["properties"][key]["required"] = json!([]);
    }
    for role in ["agent", "controller"] {
        whole["properties"][role]["oneOf"] = json!([{"required": ["packages"]}, {"required": ["install"]}]);
    }
    json!({"if": {"anyOf": [{"required": [EXTENDS]}, {"required": ["package"]}]}, "then": partial, "else": whole})
}

fn loosen(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("required");
    for property in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        loosen(property);
        *property = json!({"anyOf": [property, {"type": "null"}]});
    }
}

fn read(name: &Located<String>) -> Result<Node, InputError> {
    let builtin = Location::builtin("agents").join(name.to_lowercase()).join("agent.yaml");
    let location = if name.contains(['/', '.']) {
        Node::text(name, name.place.clone()).decode()?
    } else if builtin.is_file() {
        builtin
    } else {
        return Err(name.place.unknown("agent", name, Location::builtin("agents").names().unwrap_or_default()));
    };
    let own = yaml::load(&location)?;
    yaml::refuse_curly_quotes(&own).map(|()| own)
}
