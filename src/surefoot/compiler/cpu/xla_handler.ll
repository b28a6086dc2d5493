; The handler through which XLA runs a plan. `xla_handler.py` describes it, and expands these:
;
;   $NAME              a constant
;   %job->next         the address of a field
;   i64 %job=>next     its value
;   for %k in %count   a loop from zero, up to `end %k`

declare ptr @malloc(i64)
declare void @free(ptr)

define ptr @handle(ptr %frame) nounwind {
  %extension = ptr %frame=>extension
  %is_extended = icmp ne ptr %extension, null
  br i1 %is_extended, label %extended, label %run
extended:
  %kind = i32 %extension=>type
  %asks_metadata = icmp eq i32 %kind, 1
  br i1 %asks_metadata, label %describe, label %run
describe:
  %metadata = ptr %extension=>metadata
  store i32 $MAJOR, ptr %metadata->major
  store i32 $MINOR, ptr %metadata->minor
  store i32 0, ptr %metadata->traits
  ret ptr null
run:
  %job = call ptr @new_job(ptr %frame)
  %api = ptr %frame=>api
  %context = ptr %frame=>context
  call void @call_helpers(ptr %job, ptr %context)
  call void @work(ptr %job)
  %pending = load atomic i64, ptr %job->pending acquire, align 8
  %is_alone = icmp eq i64 %pending, 1
  br i1 %is_alone, label %at_once, label %later
at_once:
  %error = call ptr @finish(ptr %job)
  call void @let_go(ptr %job)
  ret ptr %error
later:
  %request = alloca [5 x i64]
  call ptr @ask(ptr %api->Future_Create, ptr %request, i64 24, ptr null, ptr null, ptr null)
  %future.at = getelementptr ptr, ptr %request, i64 2
  %future = load ptr, ptr %future.at
  store ptr %future, ptr %job->future
  store ptr %future, ptr %frame->future
  call void @count_down(ptr %job)
  call void @let_go(ptr %job)
  ret ptr null
}

; Each function of the API takes a record: its size, a null, and then up to three fields.
define internal ptr @ask(ptr %place, ptr %request, i64 %size, ptr %a, ptr %b, ptr %c) nounwind {
  %with_size = insertvalue {i64, ptr, ptr, ptr, ptr} zeroinitializer, i64 %size, 0
  %with_a = insertvalue {i64, ptr, ptr, ptr, ptr} %with_size, ptr %a, 2
  %with_b = insertvalue {i64, ptr, ptr, ptr, ptr} %with_a, ptr %b, 3
  %with_c = insertvalue {i64, ptr, ptr, ptr, ptr} %with_b, ptr %c, 4
  store {i64, ptr, ptr, ptr, ptr} %with_c, ptr %request
  %function = load ptr, ptr %place
  %answer = call ptr %function(ptr %request)
  ret ptr %answer
}

define internal ptr @new_job(ptr %frame) nounwind {
  %attributes = ptr %frame=>attributes
  %scalar = load ptr, ptr %attributes
  %value = ptr %scalar=>value
  %entry = load ptr, ptr %value
  %plan = load atomic ptr, ptr %entry->plan acquire, align 8
  %argument_count = i64 %frame=>argument_count
  %result_count = i64 %frame=>result_count
  %first_result = add i64 %argument_count, $FIRST_ARRAY
  %buffer_count = add i64 %first_result, %result_count
  %buffer_bytes = mul i64 %buffer_count, 8
  %size = add i64 %buffer_bytes, $JOB_BYTES
  %job = call ptr @malloc(i64 %size)
  %api = ptr %frame=>api
  %blocks = i64 %plan=>blocks
  %pending = add i64 %blocks, 1
  store i64 1, ptr %job->holders
  store i64 %pending, ptr %job->pending
  store i64 0, ptr %job->next
  store i64 0, ptr %job->seats
  store i64 %blocks, ptr %job->blocks
  store ptr %api, ptr %job->api
  store ptr %entry, ptr %job->entry
  store ptr %plan, ptr %job->plan
  %arguments = ptr %frame=>arguments
  %results = ptr %frame=>results
  call void @list(ptr %job, i64 $FIRST_ARRAY, ptr %arguments, i64 %argument_count)
  call void @list(ptr %job, i64 %first_result, ptr %results, i64 %result_count)
  %memory = call ptr @take_memory(ptr %plan)
  store ptr %memory, ptr %job->memory
  %has_memory = icmp ne ptr %memory, null
  br i1 %has_memory, label %align, label %no_memory
align:
  %beyond = getelementptr i8, ptr %memory, i64 $ALIGNMENT
  %start = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -$ALIGNMENT)
  store i64 0, ptr %start
  store ptr %start, ptr %job->start
  store ptr %start, ptr %job->buffers
  ret ptr %job
no_memory:
  store i64 0, ptr %job->blocks
  store i64 1, ptr %job->pending
  ret ptr %job
}

define internal void @list(ptr %job, i64 %first, ptr %arrays, i64 %count) nounwind {
  %targets = getelementptr ptr, ptr %job->buffers, i64 %first
  for %k in %count
  %array.at = getelementptr ptr, ptr %arrays, i64 %k
  %array = load ptr, ptr %array.at
  %data = ptr %array=>data
  %target = getelementptr ptr, ptr %targets, i64 %k
  store ptr %data, ptr %target
  end %k
  ret void
}

define internal i64 @memory_bytes(ptr %plan) nounwind {
  %threads = i64 %plan=>threads
  %each = i64 %plan=>thread_bytes
  %shared = i64 %plan=>shared_bytes
  %all = mul i64 %threads, %each
  %used = add i64 %all, %shared
  %size = add i64 %used, $ALIGNMENT
  ret i64 %size
}

define internal ptr @take_memory(ptr %plan) nounwind {
  %spare = atomicrmw xchg ptr %plan->spare, ptr null acq_rel
  %has_spare = icmp ne ptr %spare, null
  br i1 %has_spare, label %reuse, label %allocate
reuse:
  ret ptr %spare
allocate:
  %size = call i64 @memory_bytes(ptr %plan)
  %memory = call ptr @malloc(i64 %size)
  ret ptr %memory
}

define void @replace_spare(ptr %plan, ptr %memory) nounwind {
  %old = atomicrmw xchg ptr %plan->spare, ptr %memory acq_rel
  call void @free(ptr %old)
  ret void
}

define internal void @call_helpers(ptr %job, ptr %context) nounwind {
  %request = alloca [5 x i64]
  %api = ptr %job=>api
  %plan = ptr %job=>plan
  %threads = i64 %plan=>threads
  %helpers = sub i64 %threads, 1
  %schedule = getelementptr i8, ptr %api->ThreadPool_Schedule, i64 0
  for %k in %helpers
  atomicrmw add ptr %job->holders, i64 1 acq_rel
  %error = call ptr @ask(ptr %schedule, ptr %request, i64 40, ptr %context, ptr @help, ptr %job)
  %has_no_pool = icmp ne ptr %error, null
  br i1 %has_no_pool, label %alone, label %scheduled
alone:
  call ptr @ask(ptr %api->Error_Destroy, ptr %request, i64 24, ptr %error, ptr null, ptr null)
  call void @let_go(ptr %job)
  ret void
scheduled:
  end %k
  ret void
}

define internal void @help(ptr %job) nounwind {
  call void @work(ptr %job)
  call void @let_go(ptr %job)
  ret void
}

define internal void @let_go(ptr %job) nounwind {
  %holders = atomicrmw sub ptr %job->holders, i64 1 acq_rel
  %is_last = icmp eq i64 %holders, 1
  %unused = select i1 %is_last, ptr %job, ptr null
  call void @free(ptr %unused)
  ret void
}

; A helper may start after the call has ended. So only a thread that holds a block reads the plan.
define internal void @work(ptr %job) nounwind {
entry:
  %blocks = i64 %job=>blocks
  %first = atomicrmw add ptr %job->next, i64 1 monotonic
  %has_first = icmp slt i64 %first, %blocks
  br i1 %has_first, label %sit, label %done
sit:
  %own = call ptr @take_seat(ptr %job)
  br label %run
run:
  %block = phi i64 [%first, %sit], [%next, %run]
  call void @run_block(ptr %job, ptr %own, i64 %block)
  call void @count_down(ptr %job)
  %next = atomicrmw add ptr %job->next, i64 1 monotonic
  %has_next = icmp slt i64 %next, %blocks
  br i1 %has_next, label %run, label %done
done:
  ret void
}

; Returns this thread's memory, with the slots in it.
define internal ptr @take_seat(ptr %job) nounwind {
  %plan = ptr %job=>plan
  %seat = atomicrmw add ptr %job->seats, i64 1 monotonic
  %each = i64 %plan=>thread_bytes
  %shared = i64 %plan=>shared_bytes
  %start = ptr %job=>start
  %others = mul i64 %seat, %each
  %offset = add i64 %others, %shared
  %own = getelementptr i8, ptr %start, i64 %offset
  %slots_offset = i64 %plan=>slots_offset
  %slots = getelementptr i8, ptr %own, i64 %slots_offset
  %template = ptr %plan=>slots
  %slot_count = i64 %plan=>slot_count
  %slot_bytes = mul i64 %slot_count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %slots, ptr %template, i64 %slot_bytes, i1 false)
  %patches = ptr %plan=>patches
  %patch_count = i64 %plan=>patch_count
  for %k in %patch_count
  %patch = getelementptr [2 x i64], ptr %patches, i64 %k
  %slot = i64 %patch=>slot
  %buffer = i64 %patch=>buffer
  %listed.at = getelementptr ptr, ptr %job->buffers, i64 %buffer
  %listed = load ptr, ptr %listed.at
  %is_own = icmp eq i64 %buffer, $PER_THREAD
  %base = select i1 %is_own, ptr %own, ptr %listed
  %slot.at = getelementptr i64, ptr %slots, i64 %slot
  %distance = load i64, ptr %slot.at
  %address = getelementptr i8, ptr %base, i64 %distance
  store ptr %address, ptr %slot.at
  end %k
  ret ptr %own
}

; XLA's threads flush subnormals to zero, so each block sets the floating-point mode.
define internal void @run_block(ptr %job, ptr %own, i64 %block) nounwind {
  %plan = ptr %job=>plan
  %entry = ptr %job=>entry
  %start = ptr %job=>start
  %next = getelementptr i8, ptr %job->next, i64 0
  %worlds = i64 %plan=>worlds
  %launches = ptr %plan=>launches
  %launch_count = i64 %plan=>launch_count
  %slots_offset = i64 %plan=>slots_offset
  %scratch_offset = i64 %plan=>scratch_offset
  %all_slots = getelementptr i8, ptr %own, i64 %slots_offset
  %scratch = getelementptr i8, ptr %own, i64 %scratch_offset
  %swap_mode = ptr %entry=>swap_mode
  %before = call i32 %swap_mode(i32 $DEFAULT_MODE)
  store i64 0, ptr %own
  for %k in %launch_count
  %launch = getelementptr [3 x i64], ptr %launches, i64 %k
  %optional = i64 %launch=>optional
  %give_up = load atomic i64, ptr %start monotonic, align 8
  %wants_optional = load i64, ptr %own
  %goes_on = icmp eq i64 %give_up, 0
  %is_required = icmp eq i64 %optional, 0
  %is_wanted = icmp ne i64 %wants_optional, 0
  %is_due = or i1 %is_required, %is_wanted
  %runs = and i1 %goes_on, %is_due
  br i1 %runs, label %call, label %skip
call:
  %code = ptr %launch=>code
  %first_slot = i64 %launch=>first_slot
  %slots = getelementptr i64, ptr %all_slots, i64 %first_slot
  call preserve_nonecc void %code(ptr %slots, ptr %scratch, ptr %next, i64 %block, i64 %worlds)
  br label %skip
skip:
  end %k
  call i32 %swap_mode(i32 %before)
  ret void
}

define internal void @count_down(ptr %job) nounwind {
  %request = alloca [5 x i64]
  %pending = atomicrmw sub ptr %job->pending, i64 1 acq_rel
  %is_last = icmp eq i64 %pending, 1
  br i1 %is_last, label %complete, label %done
complete:
  %api = ptr %job=>api
  %future = ptr %job=>future
  %error = call ptr @finish(ptr %job)
  %has_failed = icmp ne ptr %error, null
  %how = select i1 %has_failed, ptr %api->Future_SetError, ptr %api->Future_SetAvailable
  %size = select i1 %has_failed, i64 32, i64 24
  call ptr @ask(ptr %how, ptr %request, i64 %size, ptr %future, ptr %error, ptr null)
  br label %done
done:
  ret void
}

; Returns null, or an error of XLA's.
define internal ptr @finish(ptr %job) nounwind {
  %request = alloca [5 x i64]
  %plan = ptr %job=>plan
  %memory = ptr %job=>memory
  %has_run = icmp ne ptr %memory, null
  br i1 %has_run, label %release, label %fall_back
release:
  %start = ptr %job=>start
  %give_up = load i64, ptr %start
  %size = call i64 @memory_bytes(ptr %plan)
  %is_small = icmp ule i64 %size, $MAX_SPARE_BYTES
  %spare = select i1 %is_small, ptr %memory, ptr null
  %unused = select i1 %is_small, ptr null, ptr %memory
  call void @replace_spare(ptr %plan, ptr %spare)
  call void @free(ptr %unused)
  %has_given_up = icmp ne i64 %give_up, 0
  br i1 %has_given_up, label %fall_back, label %done
fall_back:
  %entry = ptr %job=>entry
  %fallback = ptr %entry=>fallback
  %arrays = getelementptr ptr, ptr %job->buffers, i64 $FIRST_ARRAY
  %message = call ptr %fallback(ptr %arrays)
  %has_failed = icmp ne ptr %message, null
  br i1 %has_failed, label %fail, label %done
fail:
  %api = ptr %job=>api
  %invalid_argument = inttoptr i64 3 to ptr
  %create = getelementptr i8, ptr %api->Error_Create, i64 0
  %error = call ptr @ask(
      ptr %create, ptr %request, i64 28, ptr %message, ptr %invalid_argument, ptr null)
  ret ptr %error
done:
  ret ptr null
}
