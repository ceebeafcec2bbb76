//! `[sdk.*]`: an SDK to find and link.

use kernwright_probes::{Description, Error, Request, Result};

use super::node::Node;
use super::source::Gate;
use crate::manifest::syntax::names;

const KEYS: &[&str] =
    &["version", "link", "link_static", "load", "headers", "tools", "when", "feature", "target", "optional", "cfgs"];
/// The keys that describe an SDK that kernwright does not know.
const DESCRIBING: &[&str] = &["variables", "pkg_config", "places", "version_macros", "version_file", "remedy"];

#[derive(Clone, Debug)]
pub(crate) struct SdkSpec {
    pub request: Request,
    pub gate: Gate,
}

impl SdkSpec {
    pub fn read(name: &str, table: &Node) -> Result<Self> {
        let mut request = match Description::known(name) {
            Some(known) => {
                table.only(&[KEYS])?;
                Request::described(known).headers(table.texts_of("headers")?)
            }
            None => Request::described(describe(name, table)?),
        };
        request = request.link(library_names(table, "link")?).link_static(library_names(table, "link_static")?);
        request = request.load(library_names(table, "load")?).tools(table.texts_of("tools")?);
        if let Some(node) = table.get("version") {
            request = request.version(node.text()?).map_err(|error| at(node, &error))?;
        }
        for (cfg, node) in table.entries_of("cfgs")? {
            request = request.cfg(cfg, node.text()?).map_err(|error| at(node, &error))?;
        }
        Ok(Self { request: request.optional(table.bool_of("optional")?.unwrap_or(false)), gate: Gate::read(table)? })
    }
}

fn at(node: &Node, error: &Error) -> Error {
    node.error(error.headline()).help(error.helps().join("\n"))
}

fn library_names(table: &Node, key: &str) -> Result<Vec<String>> {
    for node in table.items_of(key) {
        let name = node.text()?;
        let is_file = [".so", ".a", ".lib", ".dll", ".dylib"].iter().any(|end| name.ends_with(end));
        if name.is_empty() || is_file || name.starts_with('-') || name.contains(['/', '\\', '=', ' ', '\n']) {
            return Err(node.error(format!("{name:?} is not a library's name")).help("for libfoo.so, write \"foo\""));
        }
    }
    table.texts_of(key)
}

fn describe(name: &str, table: &Node) -> Result<Description> {
    table.only(&[KEYS, DESCRIBING])?;
    let known = Description::all();
    let known: Vec<&str> = known.iter().map(|sdk| sdk.name.as_str()).collect();
    let has_any = |keys: &[&str]| keys.iter().any(|key| table.get(key).is_some());
    // A library's name is description enough, unless the SDK's looks like a slip.
    let is_slip = names::nearest(name, &known).is_some_and(|(_, is_near)| is_near);
    let links_itself =
        table.texts_of("link")?.iter().chain(&table.texts_of("link_static")?).any(|library| library == name);
    let is_library = links_itself || (!is_slip && has_any(&["link", "link_static", "load"]));
    if !has_any(DESCRIBING) && !has_any(&["headers"]) && !is_library {
        let describing = "to describe an SDK of your own, give its `headers`, `variables` or `pkg_config`";
        return Err(table.error("unknown SDK").help(names::suggest(name, &known)).help(describing));
    }
    let mut own = Description::new(name);
    own.headers = table.texts_of("headers")?;
    own.tools = table.texts_of("tools")?;
    own.variables = table.texts_of("variables")?;
    own.version_macros = table.texts_of("version_macros")?;
    own.version_file = table.get("version_file").map(Node::path).transpose()?;
    own.pkg_config = table.text_of("pkg_config")?;
    own.remedy = table.text_of("remedy")?;
    own.places.insert(0, table.paths_of("places")?);
    Ok(own)
}
