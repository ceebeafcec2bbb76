//! Devices, and the backends that list them.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::describe::{DeviceCode, DeviceKind, Kernel, Processor};
use crate::driver::{Driver, lock};
use crate::error::{Result, error};

/// A source of devices, such as `opencl::BACKEND`. A binary links only the backends that it names.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    pub(crate) processor: Processor,
    pub(crate) devices: fn() -> Result<Vec<Device>>,
}

impl Backend {
    /// The kind of device that it lists.
    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// Its devices, of which there is at least one, or the reason that there is none.
    pub fn devices(&self) -> Result<Vec<Device>> {
        (self.devices)()
    }
}

/// A device and its context. Clones are the same device; the context is made at first use.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    processor: Processor,
    id: String,
    name: String,
    open: Box<dyn Fn() -> Result<Arc<dyn Driver>> + Send + Sync>,
    driver: Mutex<Option<Arc<dyn Driver>>>,
}

impl Device {
    /// `index` is the place in the backend's list; a device over a user's context has none.
    #[cfg(any(feature = "opencl", feature = "cuda", feature = "hexagon"))]
    pub(crate) fn new(
        processor: Processor,
        index: Option<usize>,
        name: String,
        open: impl Fn() -> Result<Arc<dyn Driver>> + Send + Sync + 'static,
    ) -> Self {
        let id = format!("{}:{}", processor.name(), index.map_or("external".to_owned(), |index| index.to_string()));
        Self(Arc::new(Inner { processor, id, name, open: Box::new(open), driver: Mutex::new(None) }))
    }

    /// Its backend.
    pub fn processor(&self) -> Processor {
        self.0.processor
    }

    /// The name that a program uses, such as `opencl:0`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name that the driver gives.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether it is a GPU or runs on the host's cores.
    pub fn kind(&self) -> Result<DeviceKind> {
        Ok(self.driver()?.properties().kind)
    }

    /// Builds the cases of a kernel that this device would choose among, and checks them against the signature, now and
    /// not at their first launch.
    pub fn load(&self, kernel: &'static Kernel) -> Result<()> {
        let driver = self.driver()?;
        let device = driver.properties();
        for case in self.code(kernel)?.cases {
            if !case.is_for(device.kind) || device.architecture.is_some_and(|own| own < case.min_arch) {
                continue;
            }
            for step in case.steps {
                driver.load(kernel, case, step)?;
            }
            if case.requires.is_empty() && case.prefer.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Gives the driver back the memory of dropped buffers, which is otherwise kept for the next ones. On CUDA it
    /// first waits for all the work in the device's context.
    pub fn trim(&self) -> Result<()> {
        self.driver()?.trim()
    }

    pub(crate) fn code(&self, kernel: &Kernel) -> Result<&'static DeviceCode> {
        kernel.code_for(self.processor()).ok_or_else(|| {
            let backend = self.processor().name();
            error!(
                Missing,
                "it has no `{backend}` code; give it a `{backend}` source, and turn on that source's feature"
            )
        })
    }

    pub(crate) fn driver(&self) -> Result<Arc<dyn Driver>> {
        let mut driver = lock(&self.0.driver);
        match &*driver {
            Some(open) => Ok(Arc::clone(open)),
            None => Ok(Arc::clone(driver.insert((self.0.open)().map_err(|error| error.within(self))?))),
        }
    }

    /// The driver, if it is of the backend that asks.
    #[cfg(any(feature = "opencl", feature = "cuda"))]
    pub(crate) fn driver_of<D: Driver>(&self, backend: Processor) -> Result<Arc<D>> {
        self.driver()?.into_any().downcast().map_err(|_| error!(Invalid, "{self} is no `{}` device", backend.name()))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
