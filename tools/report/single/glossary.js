// What each measurement means, for the help and for column headings.

export const MEANING = {
  Time: 'The exact time from begin to end, summed over the calls. It is wall-clock time, or a lifecycle for a detached scope, which may include time in a queue.',
  Own: 'Time less what its phases cover. Phases that run in parallel may sum to more than their parent.',
  Active: 'How long it, or one of its phases, was current on a thread, summed over the threads.',
  Calls: 'How often it ran. Scopes of the same name under the same parent share a row.',
  Percentiles:
    'Of the durations of single calls: half took p50 or less, and 99 in 100 took p99 or less. Calls that never ended are left out.',
  Samples:
    'Stacks caught while a thread was running, in it or in what it calls. They are a statistic and are never mixed with exact time. Recursion counts once.',
  Self: 'The samples in it alone, not in its phases or callees.',
  Running: 'Active time on a CPU.',
  Runnable: 'Active time spent ready to run, waiting for a CPU.',
  Idle: 'Blocked time in which a thread with no scope waited for work, summed over threads.',
  Blocked: 'Active time spent waiting for something else: a lock, a file, the network, a timer or a child.',
  Queued: 'Time in which a detached call had begun, but no thread had entered it.',
  'Not measured': 'Time that no sample or wait accounts for. Without --waits, that includes all waiting.',
  'Own code':
    'The program’s own functions, as against the kernel, system libraries, standard headers and runtimes.',
  Counters:
    'Sums of what the program gave to df_scope_add, and of the events that were counted. An estimate is marked ≈.',
  Allocated: 'The bytes that it allocated, whether or not they were freed.',
  Live: 'The bytes that it allocated, and that were not freed by the end.',
  'At the peak': 'The bytes that it allocated, and that were held when the whole heap was largest.',
  Margins:
    'Bytes are estimated from samples. The truth is within a figure’s margin at least 19 times in 20. One marked ? may rest on too few samples to be ranked.',
  Attributed: 'Samples that belong to one scope.',
  Ambiguous: 'Samples that more than one operation could own.',
  Unattributed: 'Samples outside every operation.',
  Inherited: 'Attributed samples from a thread that had no scope of its own.',
  Truncated: 'Samples whose stack ends early. They keep their scope, under a [truncated] root.',
  Unresolved: 'Samples in a function that has no name.',
  Lost: 'Samples that were taken but did not reach the file. No total includes them.',
  Unsampled: 'CPU time that got no samples: in the kernel without privilege, or in very short threads.',
  'Dropped scopes': 'Calls that did not fit the buffers, and are in no figure.',
};

export const GLOSSARY = Object.entries(MEANING);
