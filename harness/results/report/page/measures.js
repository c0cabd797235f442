// Chooses what an experiment's charts show.

// "phase1", "phase2" and so on, in their order. A launch with one phase has none.
function phasesOf(points) {
  const phases =
      new Set(points.flatMap(point => Object.keys(point.metrics).map(name => name.match(/^phase\d+(?=\.)/)?.[0])));
  return [...phases].filter(Boolean).sort((a, b) => a.slice(5) - b.slice(5));
}

function streamsIn(phase, points) {
  return [...new Set(
      points.flatMap(point => point.streams.filter(stream => stream.phase === phase).map(stream => stream.name)))];
}

// "phase 3 (probe)".
function phaseName(phase, points) {
  const streams = streamsIn(phase, points).join(', ');
  return `phase ${phase.slice(5)}${streams && ` (${streams})`}`;
}

function metricIn(phase, metric) {
  return phase ? `${phase}.${metric}` : metric;
}

// Each is { metric, phase, title, rate, bytes }. With phases, each has charts of its own: a sum over them says little.
// What the config has expectations on comes first, and what is the same at every point comes last.
function measuresOf({points, expected, isOwn}) {
  const always = () => true;
  const isAskedFor = (metric, phase) => ['', phase, ...streamsIn(phase, points)].some(
      owner => expected.includes(metricIn(owner, metric)));
  const isWasteful = (metric, phase, values) => isAskedFor(metric, phase) || values.some(value => value < 1);
  const kinds = [
    // An own kernel has no planned bytes, and so no bandwidth.
    ['time_us', 'Time, µs', (metric, phase) => isOwn || isAskedFor(metric, phase)],
    ['l1_hit_rate', 'L1 hit rate', always],
    ['texture_hit_rate', 'Texture hit rate', always],
    ['l2_hit_rate', 'L2 hit rate', always],
    ['bandwidth_gbs', 'Bandwidth, GB/s', always],
    ['latency_cycles', 'Latency, cycles', always],
    ['load_efficiency', 'Load efficiency', isWasteful],
    ['store_efficiency', 'Store efficiency', isWasteful],
    ['load_transactions', 'Load transactions', always],
    ['load_sectors', 'Load sectors', isAskedFor],
    ['l1_sectors', 'L1 sectors', isAskedFor],
    ['bulk_read_bytes', 'Read by TMA', isAskedFor],
    ['bulk_write_bytes', 'Written by TMA', isAskedFor],
    ['atomic_sectors', 'Atomic sectors', isAskedFor],
    ['texture_sectors', 'Texture sectors', isAskedFor],
    ['l2_read_sectors', 'L2 read sectors', isAskedFor],
    ['dram_read_bytes', 'DRAM read', isAskedFor],
    ['dram_write_bytes', 'DRAM written', isAskedFor],
  ];
  const phases = phasesOf(points);
  const measures = [];
  for (const phase of phases.length ? phases : ['']) {
    for (const [name, title, isShown] of kinds) {
      const metric = metricIn(phase, name);
      const values = points.map(point => point.metrics[metric]?.value).filter(value => value !== undefined);
      if (!values.length || !isShown(name, phase, values)) continue;
      const [least, most] = extent(values);
      const rate = /(rate|efficiency)$/.test(name);
      const varies = most - least > 0.01 * (rate ? 1 : most);
      measures.push({
        metric,
        phase,
        title: phase ? `${title}, ${phaseName(phase, points)}` : title,
        rate,
        bytes: name.endsWith('_bytes'),
        interest: 2 * varies + isAskedFor(name, phase)
      });
    }
  }
  return measures.sort((a, b) => b.interest - a.interest);
}
