// The picture of a point's bytes between the SMs, L1, L2 and DRAM. Its bands are as thick as their bytes.

function flowBox(x, height, name, rate) {
  return [
    svg('rect', {x, y: 1, width: 60, height, rx: 6, fill: '#f6f8fa', stroke: '#b7c0c9'}),
    label(x + 30, 30, name, 'middle', {'fill': ink, 'font-size': 14, 'font-weight': 600}),
    ...(rate ?
            [
              label(x + 30, 48, rate.text, 'middle', {'class': 'flow-rate', 'fill': ink}),
              label(x + 30, 62, 'hit', 'middle')
            ] :
            [])
  ];
}

// Reads go leftwards in the upper half, and writes rightwards in the lower.
function flowBand({left, right, bytes, source, verb, writes, text}, most) {
  const [middle, y] = [(left + right) / 2, writes ? 134 : 52];
  const amount = bytes === undefined ? text ?? 'not known' : bytesText(bytes);
  const parts = [
    label(
        middle, y - 37, amount, 'middle', {'class': 'flow-bytes', 'data-verb': verb, 'fill': ink, 'font-weight': 600}),
    source ? label(middle, y - 24, `${verb} (${source})`, 'middle', {'font-size': 10.5}) : ''
  ];
  if (bytes === 0 || !source) return parts;
  const half = Math.max(0.5, 14 * (bytes ?? 0) / most);
  const [tip, tail, back] = writes ? [right, left, -10] : [left, right, 10];
  const [colour, hollow] = [palette[writes ? 1 : 0], isPredicted({source})];
  return [
    ...parts, svg('path', {
      'class': hollow ? 'predicted' : 'measured',
      'd': `M${tail} ${y - half}H${tip + back}v-4L${tip} ${y}L${tip + back} ${y + half + 4}v-4H${tail}z`,
      'fill': hollow ? '#fff' : colour,
      'stroke': colour,
      'stroke-dasharray': hollow ? '5 4' : 'none'
    })
  ];
}

// The bytes of loads, textures and bulk copies together.
function readBySms(find) {
  const loads = find('l1_sectors');
  const others = 32 * (find('texture_sectors')?.value ?? 0) + (find('bulk_read_bytes')?.value ?? 0);
  return loads && {value: 32 * loads.value + others, source: loads.source};
}

// Of one phase, or with '' of the whole launch.
function flowPicture(point, phase) {
  const find = name => point.metrics[metricIn(phase, name)];
  const boxAt = place => 1 + 153 * place;
  const band = (from, to, verb, reading, times = 1) => ({
    left: boxAt(from) + 62,
    right: boxAt(to) - 2,
    verb,
    bytes: reading && reading.value * times,
    source: reading?.source
  });
  // Only a GPU that has no caches for global memory counts its sectors by half-warps.
  const hasCaches = !find('load_sectors');
  const bands = [band(hasCaches ? 2 : 0, 3, 'read', find('dram_read_bytes'))];
  if (hasCaches) bands.push(band(0, 1, 'loaded', readBySms(find)));
  if (hasCaches && (find('l2_read_sectors') || readBySms(find)?.value !== 0))
    bands.push(band(1, 2, 'read', find('l2_read_sectors'), 32));

  // L1 writes through, so every store reaches L2.
  const [stored, stores] = [point.stores[metricIn(phase, 'store_bytes')], find('store_instructions')];
  const storing = {...band(0, hasCaches ? 2 : 3, 'stored', stored), writes: true};
  if (stored) bands.push(storing);
  if (!stored && stores?.value > 0)
    bands.push({...storing, text: `${stores.text} warp instructions`, source: stores.source});
  if (!stored && !(stores?.value > 0) && find('bulk_write_bytes')?.value > 0)
    bands.push({...band(0, 2, 'stored', find('bulk_write_bytes')), writes: true});
  if (hasCaches && (stored || find('dram_write_bytes')?.value > 0))
    bands.push({...band(2, 3, 'written', find('dram_write_bytes')), writes: true});

  const height = bands.some(({writes}) => writes) ? 154 : 74;
  const most = Math.max(1, ...bands.map(({bytes}) => bytes ?? 0));
  return filled(canvas('flow', 521, height + 2, 'Bytes between the SMs, L1, L2 and DRAM'), {}, [
    ...flowBox(boxAt(0), height, 'SMs'),
    ...(hasCaches ?
            [
              ...flowBox(boxAt(1), 74, 'L1', find('l1_hit_rate')),
              ...flowBox(boxAt(2), height, 'L2', find('l2_hit_rate'))
            ] :
            []),
    ...flowBox(boxAt(3), height, 'DRAM'), ...bands.flatMap(each => flowBand(each, most))
  ]);
}
