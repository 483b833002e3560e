// Two cores scale a signal by a run-time gain, in the form that IRON prints. A memory tile deals the samples out to them.
// Machines: npu1
module {
  aie.device(npu1) {
    %shim = aie.logical_tile<ShimNOCTile>(?, ?)
    %mem = aie.logical_tile<MemTile>(?, ?)
    %left = aie.logical_tile<CoreTile>(?, ?)
    %right = aie.logical_tile<CoreTile>(?, ?)

    aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<2048xi16>>
    aie.objectfifo @in_left(%mem, {%left}, 2 : i32) : !aie.objectfifo<memref<1024xi16>>
    aie.objectfifo @in_right(%mem, {%right}, 2 : i32) : !aie.objectfifo<memref<1024xi16>>
    aie.objectfifo.link [@in] -> [@in_left, @in_right]([] [0, 1024])

    aie.objectfifo @out_left(%left, {%mem}, 2 : i32) : !aie.objectfifo<memref<1024xi16>>
    aie.objectfifo @out_right(%right, {%mem}, 2 : i32) : !aie.objectfifo<memref<1024xi16>>
    aie.objectfifo @out(%mem, {%shim}, 2 : i32) : !aie.objectfifo<memref<2048xi16>>
    aie.objectfifo.link [@out_left, @out_right] -> [@out]([0, 1024] [])

    %gain_left = aie.buffer(%left) {sym_name = "gain_left"} : memref<1xi32>
    %gain_right = aie.buffer(%right) {sym_name = "gain_right"} : memref<1xi32>
    func.func private @scale(memref<1024xi16>, memref<1024xi16>, memref<1xi32>, i32) attributes {link_with = "scale.o"}

    %0 = aie.core(%left) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c9223372036854775807 = arith.constant 9223372036854775807 : index
      scf.for %arg0 = %c0 to %c9223372036854775807 step %c1 {
        %2 = aie.objectfifo.acquire @in_left(Consume, 1) : memref<1024xi16>
        %3 = aie.objectfifo.acquire @out_left(Produce, 1) : memref<1024xi16>
        %c1024_i32 = arith.constant 1024 : i32
        func.call @scale(%2, %3, %gain_left, %c1024_i32) : (memref<1024xi16>, memref<1024xi16>, memref<1xi32>, i32) -> ()
        aie.objectfifo.release @in_left(Consume, 1)
        aie.objectfifo.release @out_left(Produce, 1)
      }
      aie.end
    }
    %1 = aie.core(%right) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c9223372036854775807 = arith.constant 9223372036854775807 : index
      scf.for %arg0 = %c0 to %c9223372036854775807 step %c1 {
        %2 = aie.objectfifo.acquire @in_right(Consume, 1) : memref<1024xi16>
        %3 = aie.objectfifo.acquire @out_right(Produce, 1) : memref<1024xi16>
        %c1024_i32 = arith.constant 1024 : i32
        func.call @scale(%2, %3, %gain_right, %c1024_i32) : (memref<1024xi16>, memref<1024xi16>, memref<1xi32>, i32) -> ()
        aie.objectfifo.release @in_right(Consume, 1)
        aie.objectfifo.release @out_right(Produce, 1)
      }
      aie.end
    }

    aie.runtime_sequence(%arg0: memref<32768xi16>, %arg1: memref<32768xi16>) {
      %c192_i32 = arith.constant 192 : i32
      aiex.npu.rtp_write(@gain_left, 0, %c192_i32) : i32
      aiex.npu.rtp_write(@gain_right, 0, %c192_i32) : i32
      %2 = aiex.dma_configure_task_for @in {
        aie.dma_bd(%arg0 : memref<32768xi16> offset = 0 len = 32768 sizes = [1, 1, 1, 32768] strides = [0, 0, 0, 1])
        aie.end
      }
      aiex.dma_start_task(%2)
      %3 = aiex.dma_configure_task_for @out {
        aie.dma_bd(%arg1 : memref<32768xi16> offset = 0 len = 32768 sizes = [1, 1, 1, 32768] strides = [0, 0, 0, 1])
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%3)
      aiex.dma_await_task(%3)
      aiex.dma_free_task(%2)
    }
  }
}
