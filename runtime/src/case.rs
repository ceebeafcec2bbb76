//! Chooses one of a kernel's cases for a call, and works out its launch sizes.

use crate::bind::{self, Words};
use crate::describe::{Array, COMPUTE_UNITS, Case, Condition, DeviceCode, Kernel, Step};
use crate::driver::{Driver, Entry, Geometry, Properties};
use crate::error::{ErrorKind, Result, error};

/// A case, sized for one call on one device.
pub(crate) struct Choice {
    /// The steps that have anything to do.
    pub steps: Vec<(Entry, Geometry)>,
    /// The bytes of each scratch buffer.
    pub scratch: Vec<usize>,
}

/// A checked call of a kernel on a device.
pub(crate) struct Chooser<'a> {
    driver: &'a dyn Driver,
    device: &'a Properties,
    kernel: &'static Kernel,
    code: &'static DeviceCode,
    words: &'a Words,
}

impl<'a> Chooser<'a> {
    /// `words` come from [`bind::bind`], and get the device's number of compute units.
    pub fn new(
        driver: &'a dyn Driver,
        kernel: &'static Kernel,
        code: &'static DeviceCode,
        words: &'a mut Words,
    ) -> Self {
        let device = driver.properties();
        words[COMPUTE_UNITS] = device.compute_units as u64;
        Self { driver, device, kernel, code, words }
    }

    /// The first case that suits the call and fits the device; or else the first that is right for it and fits.
    #[inline]
    pub fn best(&self) -> Result<Choice> {
        let mut first_misfit = None;
        for must_suit in [true, false] {
            for case in self.code.cases {
                if self.unmet(case.requires).is_some() || self.suits(case) != must_suit {
                    continue;
                }
                match self.size(case) {
                    Ok(choice) => return Ok(choice),
                    Err(error) if matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::Missing) => {
                        first_misfit.get_or_insert(error);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Err(first_misfit.unwrap_or_else(|| self.refusal(self.code.cases)))
    }

    /// The case called `name`, whether or not it suits.
    pub fn named(&self, name: &str) -> Result<Choice> {
        let Some(case) = self.code.cases.iter().find(|case| case.name == name) else {
            let names: Vec<&str> = self.code.cases.iter().map(|case| case.name).collect();
            return Err(error!(Missing, "it has no case `{name}`; there are: {}", names.join(", ")));
        };
        if self.unmet(case.requires).is_some() {
            return Err(self.refusal(std::slice::from_ref(case)));
        }
        self.size(case)
    }

    fn unmet(&self, conditions: &'static [Condition]) -> Option<&'static Condition> {
        conditions.iter().find(|condition| !(condition.holds)(self.words))
    }

    fn suits(&self, case: &Case) -> bool {
        case.is_for(self.device.kind) && self.unmet(case.prefer).is_none()
    }

    #[cold]
    fn refusal(&self, cases: &[Case]) -> crate::error::Error {
        let mut message = format!("no case takes this call{}", bind::numbers(self.kernel, self.words));
        for case in cases {
            if let Some(condition) = self.unmet(case.requires) {
                message += &format!("; `{}` requires `{}`", case.name, condition.text);
            }
        }
        error!(Unsupported, "{message}")
    }

    fn size(&self, case: &'static Case) -> Result<Choice> {
        if let Some(own) = self.device.architecture.filter(|own| *own < case.min_arch) {
            return Err(error!(Missing, "its code is for sm_{} and later, and this GPU is sm_{own}", case.min_arch));
        }
        let mut steps = Vec::with_capacity(case.steps.len());
        for step in case.steps {
            if let Some(geometry) = self.geometry(step)? {
                let entry = self.driver.load(self.kernel, case, step)?;
                self.check_limits(&entry, &geometry)?;
                steps.push((entry, geometry));
            }
        }
        let mut scratch = Vec::new();
        for array in case.scratch {
            scratch.push(self.bytes(array)?);
        }
        Ok(Choice { steps, scratch })
    }

    fn bytes(&self, array: &Array) -> Result<usize> {
        array.element.bytes(bind::evaluate(self.kernel, &array.length, self.words)? as u64)
    }

    /// `None` if there is nothing to launch.
    fn geometry(&self, step: &Step) -> Result<Option<Geometry>> {
        let mut global = [1; 3];
        for (items, formula) in global.iter_mut().zip(step.global) {
            *items = bind::evaluate(self.kernel, formula, self.words)?;
        }
        if global.contains(&0) {
            return Ok(None);
        }
        let mut local = [1; 3];
        for (axis, formula) in step.local.iter().enumerate() {
            local[axis] = bind::evaluate(self.kernel, formula, self.words)?;
            if local[axis] == 0 {
                return Err(error!(Invalid, "the group's size `{}` is 0", formula.text));
            }
            let (items, text) = (global[axis], step.global[axis].text);
            global[axis] = items
                .checked_next_multiple_of(local[axis])
                .ok_or_else(|| error!(TooLarge, "the launch size `{text}` = {items} is too large"))?;
        }
        let shared = match &step.shared {
            // OpenCL refuses an empty array.
            Some(array) => Some(self.bytes(array)?.max(array.element.size)),
            None => None,
        };
        let local = if step.local.is_empty() { None } else { Some(local) };
        Ok(Some(Geometry { axes: step.global.len(), global, local, shared }))
    }

    /// Drivers answer each of these with one code that names no cause.
    fn check_limits(&self, entry: &Entry, geometry: &Geometry) -> Result<()> {
        let (device, step) = (self.device, entry.step);
        let local = geometry.local.unwrap_or([1; 3]);
        for (axis, formula) in step.local.iter().enumerate() {
            let (name, items, most) = (["x", "y", "z"][axis], local[axis], device.group_items[axis]);
            if items > most {
                let text = formula.text;
                return Err(error!(
                    TooLarge,
                    "`local` is `{text}` = {items} on axis {name}, where the limit is {most}"
                ));
            }
            let (groups, most) = (geometry.global[axis] / items, device.groups[axis]);
            if groups > most {
                return Err(error!(
                    TooLarge,
                    "`{}` needs {groups} blocks on axis {name}, where the limit is {most} blocks\n  \
                     help: put the longest axis first in `global`, or make `local` larger on this one",
                    step.global[axis].text
                ));
            }
        }
        let items = local.iter().fold(1_usize, |product, &items| product.saturating_mul(items));
        if items > entry.group_items {
            let (name, most) = (step.name, entry.group_items);
            return Err(error!(TooLarge, "a group has {items} items, and this device's limit for `{name}` is {most}"));
        }
        match geometry.shared {
            Some(bytes) if bytes > entry.shared_bytes => {
                let (name, most) = (step.name, entry.shared_bytes);
                Err(error!(TooLarge, "`shared` is {bytes} bytes, and this device's limit for `{name}` is {most}"))
            }
            _ => Ok(()),
        }
    }
}
