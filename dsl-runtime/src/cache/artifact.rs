//! From a specialised kernel to its PTX, by the shortest way.
//!
//! | Step | It is skipped if the disk has a result for the same |
//! | --- | --- |
//! | Evaluation | Build of the program, kernel, known values and target. The build covers all its code, in every crate, but not an `extern` static. |
//! | LLVM | IR, target, back end and LLVM. It is also skipped if a bundle has that IR. |
//!
//! So a program that has been rebuilt evaluates its kernels again, and compiles only those that
//! come out differently.

use super::digest::{Build, is_decided_by};
use super::family::Family;
use super::{Digest, Disk, Kind, build_of, bundle};
use crate::{Error, ErrorKind, Result};
use once_cell::sync::{Lazy, OnceCell};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::Instant;
use warpsmith_core::linked::Notes;
use warpsmith_core::{
    Arch, BACK_END, Evaluation, Features, Frame, Message, Request, SharedArray, Target, llvm_files,
};
use warpsmith_device::LIBRARY;

/// All that decides a kernel's IR.
#[derive(Clone)]
pub struct Recipe {
    pub family: &'static Family,
    pub known: Vec<u8>,
    pub arch: Arch,
    pub max_ptx_version: u32,
    pub checked: bool,
}

/// What it takes to find a kernel's PTX, and to launch it.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    name: String,
    pub symbol: String,
    has_shared_arrays: bool,
    pub starts_early: bool,
    pub prints: bool,
    pub features: Features,
    /// How much dynamic shared memory its arrays take.
    pub pooled_bytes: usize,
    /// Of its IR and target, without its files and lines. Bundles hold this.
    pub code: Digest,
    /// With them.
    whole: Digest,
}

/// A compiled kernel.
pub struct Artifact {
    /// Its name in Rust.
    pub name: &'static str,
    pub recipe: Recipe,
    pub summary: Summary,
    pub ptx: String,
    /// After a cache hit it is only made if something asks, as the report of a panic does.
    evaluation: OnceCell<Evaluation>,
}

impl Summary {
    fn of(kernel: &Evaluation) -> Self {
        let Target {
            arch,
            features,
            version,
            // The IR names each, with a hash of its code.
            linked: _,
            checked,
        } = &kernel.target;
        let code = Digest::of_bytes(
            format!(
                "{arch}{} {version} {checked}\n{}",
                features.suffix(),
                kernel.code()
            )
            .as_bytes(),
        );
        Self {
            name: kernel.name.to_owned(),
            symbol: kernel.symbol.clone(),
            has_shared_arrays: !kernel.shared_arrays.is_empty(),
            starts_early: kernel.starts_early,
            prints: kernel
                .messages
                .iter()
                .any(|message| message.output.is_some()),
            features: *features,
            pooled_bytes: kernel.pooled_bytes as usize,
            code,
            whole: Digest::of(&(code, &kernel.ir[kernel.code().len()..])),
        }
    }
}

impl Recipe {
    fn evaluate(&self) -> Result<Evaluation> {
        let &Self {
            family: Family { signature, .. },
            ref known,
            arch,
            max_ptx_version,
            checked,
        } = self;
        let request = Request {
            signature,
            known,
            arch,
            max_ptx_version,
            checked,
            library: &LIBRARY,
        };
        let version = self.family.first_ptx_version(max_ptx_version)?;
        let mut kernel = warpsmith_core::evaluate(&request)
            .map_err(|error| Error::compiling(signature.name(), error))?;
        kernel.target.version = kernel.target.version.max(version);
        let Evaluation {
            name, shared_bytes, ..
        } = &kernel;
        let most = arch.max_shared_array_bytes();
        if *shared_bytes <= most as u64 {
            return Ok(kernel);
        }
        let message = format!(
            "the shared arrays of `{name}` take {shared_bytes} bytes, but on {arch} they can take at most {most}"
        );
        Err(Error::new(ErrorKind::TooMuchSharedMemory, message)
            .help("use smaller tiles, or fewer stages"))
    }

    /// In a program of several libraries, the kernel's need not be ours. `None` if the linker has
    /// left out a build ID.
    fn builds(&self) -> Option<[Build; 2]> {
        let known = |address| build_of(address).filter(|build| build.id.is_some());
        Some([
            known(self.family.address)?,
            known(Self::builds as *const () as usize)?,
        ])
    }

    fn key(&self, builds: &[Build]) -> Digest {
        let kernel = format!("{:?}", self.family.signature.function);
        Digest::of(&(
            builds,
            kernel,
            &self.known,
            self.arch,
            self.max_ptx_version,
            self.checked,
        ))
    }

    /// An artifact that lacks its PTX.
    fn summarise(self) -> Result<Artifact> {
        let place = Disk::get()?.and_then(|disk| Some((disk, self.builds()?)));
        let evaluation = OnceCell::new();
        let stored = place.and_then(|(disk, builds)| {
            postcard::from_bytes(&disk.read(Kind::Summary, self.key(&builds))?).ok()
        });
        let mut summary: Summary = match stored {
            Some(summary) => summary,
            None => {
                let start = Instant::now();
                let kernel = evaluation.get_or_try_init(|| self.evaluate())?;
                let summary = Summary::of(kernel);
                let seconds = start.elapsed().as_secs_f64();
                tracing::debug!(target: "warpsmith", kernel = kernel.name, seconds, "evaluated");
                if let Some((disk, builds)) = place
                    && kernel
                        .constants
                        .iter()
                        .all(|&address| is_decided_by(&builds, address))
                {
                    disk.write(Kind::Summary, self.key(&builds), &to_bytes(&summary));
                }
                summary
            }
        };
        let name = std::mem::take(&mut summary.name).leak();
        Ok(Artifact {
            name,
            recipe: self,
            summary,
            ptx: String::new(),
            evaluation,
        })
    }

    /// From an installed bundle, for its architecture or else for the latest before that.
    pub fn find_in_bundles(&self) -> Option<Artifact> {
        bundle::architectures(self.family.signature.name())
            .into_iter()
            .filter(|arch| *arch <= self.arch)
            .find_map(|arch| {
                let artifact = Self {
                    arch,
                    ..self.clone()
                }
                .summarise()
                .ok()?;
                let Summary { code, features, .. } = artifact.summary;
                let ptx = bundle::find(code).filter(|_| self.arch.runs(arch.number(), features))?;
                Some(artifact.found(ptx, "bundle"))
            })
    }

    pub fn compile(self) -> Result<Artifact> {
        static LLVM: Lazy<Vec<Digest>> = Lazy::new(|| {
            llvm_files()
                .iter()
                .map(|file| Digest::of_file(file))
                .collect()
        });
        let start = Instant::now();
        let mut artifact = self.summarise()?;
        let Artifact {
            name: kernel,
            recipe: Recipe { arch, .. },
            summary: Summary { whole, .. },
            ..
        } = artifact;
        if let Some(ptx) = bundle::find(artifact.summary.code) {
            return Ok(artifact.found(ptx, "bundle"));
        }
        let place = Disk::get()?.map(|disk| (disk, Digest::of(&(whole, BACK_END, &*LLVM))));
        if let Some(ptx) =
            place.and_then(|(disk, key)| String::from_utf8(disk.read(Kind::Ptx, key)?).ok())
        {
            return Ok(artifact.found(ptx, "ptx"));
        }
        let ptx = artifact.evaluation()?.to_ptx();
        artifact.ptx = ptx
            .map_err(|error| bundle::explain(Error::compiling(kernel, error), &artifact.recipe))?;
        tracing::info!(target: "warpsmith", kernel, %arch, seconds = start.elapsed().as_secs_f64(), "compiled");
        place
            .into_iter()
            .for_each(|(disk, key)| disk.write(Kind::Ptx, key, artifact.ptx.as_bytes()));
        Ok(artifact.dumped())
    }
}

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("it is plain data")
}

impl Artifact {
    /// It has succeeded before, so it can only fail for lack of a thread.
    pub fn evaluation(&self) -> Result<&Evaluation> {
        self.evaluation.get_or_try_init(|| self.recipe.evaluate())
    }

    pub fn ir(&self) -> &str {
        self.evaluation().map_or("", |kernel| &kernel.ir)
    }

    /// Its panic or print with this number.
    pub fn message(&self, number: usize) -> Option<&Message> {
        self.evaluation().ok()?.messages.get(number)
    }

    pub fn shared_arrays(&self) -> &[SharedArray] {
        let kernel = self
            .summary
            .has_shared_arrays
            .then(|| self.evaluation().ok());
        kernel.flatten().map_or(&[], |kernel| &kernel.shared_arrays)
    }

    /// The call chain, innermost first, behind a `.loc` of the PTX with this column.
    pub fn trace(&self, column: u32) -> Vec<Frame> {
        let (mut trace, column) = Notes::of(&self.ptx).trace(column);
        trace.extend(self.evaluation().iter().flat_map(|it| it.trace(column)));
        trace
    }

    fn found(self, ptx: String, stage: &str) -> Self {
        tracing::debug!(target: "warpsmith", kernel = self.name, arch = %self.recipe.arch, stage, "cache hit");
        Self { ptx, ..self }.dumped()
    }

    fn dumped(self) -> Self {
        if let Some(folder) = std::env::var_os("WARPSMITH_DUMP").filter(|folder| !folder.is_empty())
            && let Err(error) = self.dump(folder.as_ref())
        {
            eprintln!(
                "warpsmith: cannot write to WARPSMITH_DUMP, `{}`: {error}",
                folder.display()
            );
        }
        self
    }

    /// The digest keeps a kernel's specialisations apart.
    fn dump(&self, folder: &Path) -> std::io::Result<()> {
        let kind = if self.recipe.checked { "-checked" } else { "" };
        let path = folder.join(format!(
            "{}-{:.8}{kind}",
            self.summary.symbol,
            Digest::of(&self.ptx).to_string()
        ));
        std::fs::create_dir_all(folder)?;
        std::fs::write(path.with_extension("ll"), self.ir())?;
        std::fs::write(path.with_extension("ptx"), &self.ptx)
    }
}
