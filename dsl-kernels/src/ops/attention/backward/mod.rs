//! The backward pass: its tiles, and its launches.

mod gradients;
mod hopper;
mod job;
mod portable;
mod rows;

use super::call::{Call, map_mut};
use super::functions::{Mask, Slope};
use super::tiling::{KEYS, QUERIES, Tiling};
use crate::ops::GemmElement;
use hopper::hopper_attention_backward;
use portable::portable_attention_backward;
use rows::{measure_queries, round_query_gradient};
use warpsmith_device::layout::Layout;
use warpsmith_runtime::{DeviceSlice, Grid, Result, TensorView, TensorViewMut};

/// What the forward pass has given, and the gradient of its output.
pub struct Given<'a, T> {
    pub output: TensorView<'a, T>,
    pub log_sums: DeviceSlice<'a, f32>,
    pub d_output: TensorView<'a, T>,
}

impl<T: GemmElement, S: Slope, M: Mask> Call<'_, T, S, M> {
    fn backward_tiling(&self, is_hopper: bool) -> Tiling {
        let depth = self.depth(&[64, 128, 256]);
        // A score function's derivative needs registers for the dot products too.
        let (tile, teams) = match (is_hopper, depth) {
            (true, 64) if !S::IS_GIVEN => ([128, 128], 2),
            (true, ..=128) => ([64, 128], 2),
            (true, _) => ([32, 128], 2),
            (false, ..=128) => ([32, 128], 8),
            (false, _) => ([16, 64], 4),
        };
        self.tiling(tile, KEYS, depth, teams, is_hopper)
    }

    pub fn backward(
        mut self,
        given: Given<T>,
        [d_q, d_k, d_v]: [&mut TensorViewMut<T>; 3],
        is_ordered: bool,
    ) -> Result<()> {
        let output = &self.input("the output", given.output)?;
        let d_output = self.input("the output's gradient", given.d_output)?;
        self.check_log_sums(given.log_sums.len())?;
        let mut d_q = self.output("Q's gradient", d_q, QUERIES)?;
        let mut d_k = self.output("K's gradient", d_k, KEYS)?;
        let mut d_v = self.output("V's gradient", d_v, KEYS)?;
        let tiling = self.backward_tiling(self.suits_hopper && d_output.suits_tensor_map(1));
        let geometry = self.parameters.geometry;
        let parts = tiling.parts();
        let key_heads = (geometry.heads / geometry.group) as usize * parts;
        let jobs = self.jobs(tiling, key_heads)?;
        // Q, its sums and the output's gradient have 8 bytes between them.
        let fit = self.fit_in_l2(QUERIES, 8 * geometry.group as usize);
        if is_ordered {
            // The jobs of one head wait for each other, so few of them should start together.
            self.mingle(fit.max(4), key_heads);
        } else if !self.has_even_jobs() {
            self.mingle(fit / 3, key_heads);
        }
        let on = self.on;
        let [query_starts, key_starts] = &self.starts;
        let [d_q, d_k, d_v] = &mut [&mut d_q, &mut d_k, &mut d_v].map(|view| self.written(view));

        // The rows of the sums are padded to 16 bytes, for TMA.
        let rows = tiling.tile[QUERIES];
        let [queries, heads, batch] =
            [geometry.lengths[QUERIES], geometry.heads, geometry.batch()].map(|size| size as usize);
        let size = self.head_size().next_multiple_of(4);
        let sums_layout = Layout::new(
            (queries, size, heads, batch),
            (size, 1, queries * size, heads * queries * size),
        );
        let mut query_sums = on.workspace::<f32>(sums_layout.size())?;
        let query_slots = if geometry.sequences == 0 {
            0
        } else {
            geometry.slots(QUERIES, rows) as usize * heads * batch
        };
        let by_queries = Grid::new(query_slots, rows::THREADS);
        let mut statistics = on.workspace::<f32>(query_slots * 2 * rows)?;
        let turns = if is_ordered { query_slots * parts } else { 0 };
        let mut counters = self.begin(
            usize::from(is_ordered || geometry.is_packed) + turns,
            tiling,
        )?;
        if query_slots > 0 {
            let sums = &mut query_sums.overwritten();
            measure_queries::launch(
                on,
                by_queries,
                output,
                &d_output,
                &given.log_sums,
                &mut sums.view_mut(sums_layout)?,
                &mut statistics.overwritten(),
                query_starts,
                &counters.as_slice(),
                geometry,
                tiling,
            )?;
        }
        if jobs > 0 {
            let grid = Grid::new(jobs, tiling.threads());
            let survey = self.survey(counters.as_slice(), tiling)?;
            let (survey, statistics) = (&survey.as_slice(), &statistics.as_slice());
            let counters = &mut counters.as_slice_mut();
            let mut sums = query_sums.view_mut(sums_layout)?;
            let (score_buffer, mask_buffer) = (&self.score_buffer, &self.mask_buffer);
            if tiling.is_hopper {
                let [q, k, v] = &self.maps(tiling)?;
                let d_output = &Self::map(d_output, QUERIES, tiling)?;
                let sums = &mut map_mut(&mut sums, (rows, tiling.columns()), tiling)?;
                hopper_attention_backward::launch::<T, S, M>(
                    on,
                    grid,
                    q,
                    k,
                    v,
                    d_output,
                    sums,
                    d_k,
                    d_v,
                    statistics,
                    counters,
                    query_starts,
                    key_starts,
                    survey,
                    score_buffer,
                    mask_buffer,
                    self.parameters,
                    tiling,
                )?;
            } else {
                let [q, k, v] = &self.inputs;
                portable_attention_backward::launch::<T, S, M>(
                    on,
                    grid,
                    q,
                    k,
                    v,
                    &d_output,
                    &mut sums,
                    d_k,
                    d_v,
                    statistics,
                    counters,
                    query_starts,
                    key_starts,
                    survey,
                    score_buffer,
                    mask_buffer,
                    self.parameters,
                    tiling,
                )?;
            }
        }
        if query_slots == 0 {
            return Ok(());
        }
        let sums = &query_sums.view(sums_layout)?;
        round_query_gradient::launch(
            on,
            by_queries,
            sums,
            d_q,
            query_starts,
            geometry,
            self.parameters.scale,
            tiling,
        )
    }
}
