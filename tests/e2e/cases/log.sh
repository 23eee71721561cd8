# shellcheck shell=bash
# Promise 5: every repair is logged, for people and for programs.

case_json_record() {
  broken_torch_npu
  with DLMEND_JSON="$T/log.%r.jsonl" SLURM_PROCID=12
  repaired $DRIVER "$LOAD" open "$EXT"
  holds /usr/bin/python3 -c 'import json, sys
(record,) = map(json.loads, open(sys.argv[1]))
assert record["event"] == "repaired" and record["request"] == sys.argv[2] and record["rank"] == 12
assert "cannot open shared object file" in record["error"]
assert [(l["name"], l["path"]) for l in record["loaded"]] == [("libascend_hal.so", sys.argv[3])]
assert record["time"] and record["host"] and record["pid"] > 0 and record["loaded"][0]["family"]' \
    "$T/log.12.jsonl" "$EXT" $DRIVER/libascend_hal.so
}

case_rank_of_each_launcher() {
  local variable
  broken_torch_npu
  for variable in SLURM_PROCID PMI_RANK OMPI_COMM_WORLD_RANK RANK; do # the innermost launcher wins
    with $variable=$((${#variable} + 100))
    repaired $DRIVER "$LOAD" open "$EXT"
    says "rank $((${#variable} + 100))"
  done
}

case_file_shared_by_many_ranks() {
  broken_torch_npu
  with DLMEND_LOG="$T/text.log" DLMEND_JSON="$T/all.jsonl"
  repaired $DRIVER sh -c 'seq 32 | xargs -P 32 -I{} "$0" open "$1" >/dev/null' "$LOAD" "$EXT"
  holds test ! -s mended.err
  holds grep -q $DRIVER/libascend_hal.so text.log
  holds /usr/bin/python3 -c 'import json; assert len({json.loads(l)["pid"] for l in open("all.jsonl")}) == 32'
}

case_missing_cann_variables_are_named() {
  local cann=/usr/local/Ascend/ascend-toolkit/latest
  gives $cann/lib64/libascendcl.so acl 1
  mkdir $cann/opp
  repaired $cann/lib64 "$LOAD" open libascendcl.so
  says ASCEND_OPP_PATH
}

case_log_off() {
  broken_torch_npu
  with DLMEND_LOG=off
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test ! -s mended.err
}

case_printed_fix_works_and_is_quoted() {
  local dir="$T/it's a \`touch oops\` dir"
  gives "$dir/libown.so" own 1
  with DLMEND_PATH="$dir"
  repaired "$dir" "$LOAD" open libown.so call own
  advice_works "$LOAD" open libown.so
  holds test ! -e oops
}

case_control_characters_stay_text() {
  broken_torch_npu
  local odd=$T/$'two\nlines\e[31m\xff'
  mkdir "$odd" && cp "$EXT" "$odd/"
  with DLMEND_JSON="$T/log.jsonl"
  repaired $DRIVER "$LOAD" open "$odd/_C.so"
  plain() { ! grep -av '^dlmend' mended.err && ! grep -a $'\e' mended.err; }
  holds plain
  holds /usr/bin/python3 -c 'import json; (r,) = map(json.loads, open("log.jsonl", encoding="utf-8"))'
}

case_one_diagnosis_however_often_it_fails() {
  broken_torch_npu
  rm -r /usr/local/Ascend
  refused "$LOAD" open "$EXT"
  cp mended.err once.err
  refused "$LOAD" open "$EXT" open "$EXT" open "$EXT"
  says libascend_hal.so
  same_length() { [ "$(wc -l <once.err)" = "$(wc -l <mended.err)" ]; }
  holds same_length
}
