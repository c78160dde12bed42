//! [`FramesModel`] lets a loom model or a simulation reach one worker's frames without a pool around them.

use super::frame::{Frame, FrameStack, TaskId};

/// Frames whose tasks are numbers above 0. Only one thread may open them.
pub struct FramesModel(FrameStack<16>);

/// A frame of a [`FramesModel`].
#[derive(Clone, Copy)]
pub struct FrameModel<'a>(&'a Frame);

opaque_debug!(FramesModel);
opaque_debug!(FrameModel<'_>);

fn task_id(task: usize) -> TaskId {
    TaskId::new(core::ptr::without_provenance_mut(task)).expect("a number above 0")
}

impl Default for FramesModel {
    fn default() -> Self {
        Self(FrameStack::new())
    }
}

impl FramesModel {
    /// Runs `work` in a frame for `task`, whose jobs begin at `first_index`. The stack that `parent` is
    /// in must outlive every use of this one.
    pub fn with_frame(
        &self,
        task: usize,
        parent: Option<FrameModel<'_>>,
        first_index: usize,
        work: &dyn Fn(FrameModel<'_>),
    ) {
        let parent = parent.map(|parent| parent.0);
        self.0.with_frame(task_id(task), parent, None, first_index, |it| work(FrameModel(it)));
    }

    /// The frame that the job at `index` belongs to.
    pub fn frame_of(&self, index: usize) -> Option<FrameModel<'_>> {
        self.0.frame_of(index).map(FrameModel)
    }

    /// How many open frames a thief finds.
    pub fn open_frames(&self) -> usize {
        self.0.iter().count()
    }
}

impl FrameModel<'_> {
    /// Whether this frame's jobs descend from `task`.
    pub fn descends_from(self, task: usize) -> bool {
        self.0.descends_from(task_id(task))
    }

    /// Records that `worker` has opened this frame, as a child of `parent`.
    pub fn relate(self, worker: usize, parent: Self) {
        self.0.relatives.open(worker, core::iter::once(&parent.0.relatives));
    }

    /// Whether a joiner in this frame would look at `worker`.
    pub fn has_descendant(self, worker: usize) -> bool {
        self.0.relatives.descendants().contains(worker)
    }
}
