//! Every container and queue, against a sequential model and against a frozen peer.

mod history;
mod linearizable;
mod models;
mod stall;
mod subjects;
